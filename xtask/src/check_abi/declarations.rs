//! Reads what the headers declare from clang's syntax tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::unit::Unit;

#[derive(Default)]
pub struct Declarations {
    /// The keyword of each tag: `struct`, `union` or `enum`.
    pub tags: BTreeMap<String, String>,
    /// The target of each typedef, as C writes it.
    pub typedefs: BTreeMap<String, String>,
    /// The C type of each field, by a path such as `cudaResourceDesc.res.linear.devPtr`.
    pub fields: BTreeMap<String, String>,
    pub enumerators: BTreeSet<String>,
    pub functions: BTreeMap<String, Function>,
    /// The full expansion of each macro.
    pub macros: BTreeMap<String, String>,
}

pub struct Function {
    pub signature: String,
    pub parameter_count: usize,
    /// Whether the headers declare the function only when the per-thread default stream macro is
    /// defined.
    pub is_per_thread: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    kind: String,
    name: String,
    tag_used: Option<String>,
    storage_class: String,
    is_implicit: bool,
    r#type: Type,
    inner: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Type {
    qual_type: String,
}

impl Node {
    fn is_nameless_record(&self) -> bool {
        self.kind == "RecordDecl" && self.name.is_empty()
    }
}

impl Declarations {
    pub fn read(unit: &Unit<'_>) -> Result<Self> {
        let mut found = Self {
            macros: unit.macros()?,
            ..Self::default()
        };
        let nodes = syntax_tree(unit)?;
        found.add_types(&nodes);
        found.add_functions(&nodes, false);
        if let Some(unit) = unit.per_thread() {
            found.add_functions(&syntax_tree(&unit)?, true);
        }
        (found.functions).retain(|name, _| name.starts_with(unit.library.function_prefix));
        Ok(found)
    }

    fn add_types(&mut self, nodes: &[Node]) {
        for (index, node) in nodes.iter().enumerate() {
            let name = node.name.clone();
            match &*node.kind {
                "RecordDecl" | "EnumDecl" => {
                    if !name.is_empty() {
                        let keyword = node.tag_used.clone().unwrap_or("enum".into());
                        self.add_fields(node, &name);
                        self.tags.insert(name, keyword);
                    }
                    self.add_types(&node.inner);
                }
                "EnumConstantDecl" => _ = self.enumerators.insert(name),
                "TypedefDecl" => {
                    if let Some(record) = nodes[..index].last().filter(|n| n.is_nameless_record()) {
                        self.add_fields(record, &name);
                    }
                    self.typedefs.insert(name, node.r#type.qual_type.clone());
                }
                _ => {}
            }
        }
    }

    /// Records the type of each field of `record` under `path`, including the fields of nested
    /// structs and unions that have no name.
    fn add_fields(&mut self, record: &Node, path: &str) {
        let mut last_nameless = None;
        for node in &record.inner {
            if node.is_nameless_record() {
                last_nameless = Some(node);
            } else if node.kind == "FieldDecl" {
                let of = &node.r#type.qual_type;
                let mut path = path.to_owned();
                if !node.name.is_empty() {
                    path = format!("{path}.{}", node.name);
                    self.fields.insert(path.clone(), of.clone());
                }
                if let Some(nested) = last_nameless
                    && (of.contains("(unnamed") || of.contains("(anonymous"))
                {
                    self.add_fields(nested, &path);
                }
            }
        }
    }

    fn add_functions(&mut self, nodes: &[Node], is_per_thread: bool) {
        for node in nodes {
            if node.kind == "FunctionDecl" && node.storage_class != "static" {
                let parameters = node.inner.iter().filter(|node| node.kind == "ParmVarDecl");
                self.functions.entry(node.name.clone()).or_insert(Function {
                    signature: node.r#type.qual_type.clone(),
                    parameter_count: parameters.count(),
                    is_per_thread,
                });
            }
        }
    }

    pub fn has_value(&self, name: &str) -> bool {
        self.enumerators.contains(name) || self.macros.contains_key(name)
    }

    /// Returns how C writes the type that Rust calls `name`.
    pub fn spelling(&self, name: &str) -> Option<String> {
        if self.typedefs.contains_key(name) || self.macros.contains_key(name) {
            return Some(name.to_owned());
        }
        Some(format!("{} {name}", self.tags.get(name)?))
    }
}

fn syntax_tree(unit: &Unit<'_>) -> Result<Vec<Node>> {
    let json = unit.run(&["-fsyntax-only", "-Xclang", "-ast-dump=json"], "")?;
    let mut tree: Node = serde_json::from_slice(&json).context("cannot read clang's tree")?;
    tree.inner.retain(|node| !node.is_implicit);
    Ok(tree.inner)
}
