//! Lists the ABI differences between the old and new bindings of a module.

use std::collections::BTreeMap;

use crate::bindings::{Bindings, text_of};

/// Returns one line for each item that was added, removed or changed.
pub fn between(old: &Bindings, new: &Bindings) -> Vec<String> {
    let (old, new) = (describe(old), describe(new));
    // `is_news` is false for the members of an added or removed type, so that only the type is
    // listed.
    let is_news = |item: &str| {
        let parent = item.split_once(['.', ':']).map(|(parent, _)| parent);
        parent.is_none_or(|parent| old.contains_key(parent) && new.contains_key(parent))
    };
    let mut lines = Vec::new();
    for (item, now) in &new {
        match old.get(item) {
            None if is_news(item) => lines.push(format!("added    {item}")),
            Some(before) if before != now => {
                lines.push(format!("changed  {item}: {before}  =>  {now}"));
            }
            _ => {}
        }
    }
    let removed = old.keys().filter(|item| !new.contains_key(*item));
    lines.extend((removed.filter(|item| is_news(item))).map(|item| format!("removed  {item}")));
    lines.sort();
    lines
}

/// Returns every item, with a description that changes when its ABI does.
fn describe(bindings: &Bindings) -> BTreeMap<String, String> {
    let mut items = BTreeMap::new();
    for name in &bindings.opaque {
        items.insert(name.clone(), "opaque".into());
    }
    for (name, target) in &bindings.typedefs {
        items.insert(name.clone(), text_of(target));
    }
    for (name, (of, value)) in &bindings.constants {
        items.insert(name.clone(), format!("{} {}", text_of(of), text_of(value)));
    }
    for (name, newtype) in &bindings.newtypes {
        items.insert(name.clone(), text_of(&newtype.inner));
        for (value, number) in &newtype.values {
            items.insert(format!("{name}::{value}"), text_of(number));
        }
    }
    for (name, record) in &bindings.records {
        let kind = if record.is_union { "union" } else { "struct" };
        items.insert(name.clone(), format!("{} {kind}", record.repr));
        let mut place = "first".to_owned();
        for (field, of) in &record.fields {
            let shown = if record.is_union { "member" } else { &place };
            items.insert(
                format!("{name}.{field}"),
                format!("{} ({shown})", text_of(of)),
            );
            place = format!("after {field}");
        }
        for bits in record.bitfields.iter().filter(|bits| !bits.is_setter) {
            let place = format!("{} bits from bit {}", bits.width, bits.start);
            items.insert(format!("{name}.{}", bits.name), place);
        }
    }
    for function in &bindings.functions {
        let text = format!("{} {}", function.symbol, function.signature());
        items.insert(format!("{}()", function.name), text);
    }
    items
}
