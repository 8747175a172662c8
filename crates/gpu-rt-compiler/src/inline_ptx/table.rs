//! Looking instructions up in `instructions.txt`, whose first lines describe its format.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Default)]
struct Table {
    classes: HashMap<&'static str, &'static str>,
    /// The rows of each opcode or special register, in the file's order.
    rows: HashMap<&'static str, Vec<Row>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    slots: &'static str,
    pub(super) operands: &'static str,
    pub(super) code: &'static str,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for line in include_str!("instructions.txt").lines() {
        let mut columns = line.splitn(3, " | ").map(str::trim);
        match (columns.next(), columns.next(), columns.next()) {
            _ if line.starts_with("//") => {}
            (Some(name), Some(operands), Some(code)) => {
                let (opcodes, slots) = name.split_once('.').unwrap_or((name, ""));
                let row = Row {
                    slots,
                    operands,
                    code,
                };
                for opcode in opcodes.split('/') {
                    table.rows.entry(opcode).or_default().push(row);
                }
            }
            _ => table.classes.extend(line.split_once(" = ")),
        }
    }
    table
});

/// Returns whether `word` is among `choices`, which are words and classes with `/` between them.
pub(super) fn is_among(word: &str, choices: &str) -> bool {
    (choices.split('/')).any(|choice| match TABLE.classes.get(choice) {
        Some(members) => is_among(word, members),
        None => choice == word,
    })
}

/// Returns the rows that accept a name such as `add.cc.u32`. Each word of the name then occurs in
/// the table.
pub(super) fn rows(name: &str) -> impl Iterator<Item = &'static Row> {
    let rows = TABLE.rows.get(name.split('.').next().unwrap_or_default());
    rows.into_iter().flatten().filter(|row| row.accepts(name))
}

impl Row {
    /// Gives each modifier the first free slot that takes it. Only types must come in order.
    fn accepts(&self, name: &str) -> bool {
        let mut slots = Vec::from_iter(self.slots.split_terminator('.').map(Some));
        let mut after_last_type = 0;
        for word in name.split('.').skip(1) {
            let is_type = is_among(word, "TYPE");
            let start = if is_type { after_last_type } else { 0 };
            let takes = |slot: &str| is_among(word, slot.trim_end_matches('?'));
            let Some(index) = (start..slots.len()).find(|&i| slots[i].is_some_and(takes)) else {
                return false;
            };
            slots[index] = None;
            if is_type {
                after_last_type = index + 1;
            }
        }
        slots.iter().flatten().all(|slot| slot.ends_with('?'))
    }
}
