//! Merges entries into a file's text. Its comments, order and other entries stay as they are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::{Contents, FORMAT, Measured, Rule, Tuned};

const HEADING: &str = "\
# Superstep's tuning file. Edit it freely: saving keeps comments and other entries.
# r is in flop/s, g in flops a word of 8 bytes, l in flops and n_half in words;
# alpha is in seconds a message, and beta in seconds a byte.
";

/// `text` with `found` in place of entries with the same key, and with what it lacks of `loaded`.
pub(super) fn merge(
    text: &str,
    origin: &str,
    found: &Contents,
    loaded: &Contents,
) -> Result<String, String> {
    let existing = Contents::parse(text, origin)?;
    let parse = |text: &str| text.parse::<DocumentMut>().map_err(|error| error.to_string());
    let mut document = parse(text)?;
    if document.is_empty() {
        document = parse(&format!("{HEADING}format = {FORMAT}\n{text}"))?;
    }
    let shape = |entry: &Measured| (entry.machine.clone(), entry.hosts, entry.ranks_per_host);
    let range = |rule: &Rule| (rule.machine.clone(), rule.operation.clone(), rule.from, rule.to);
    let all = [&existing, found, loaded];
    merge_kind(&mut document, "parameters", all.map(|all| &all.parameters[..]), shape);
    merge_kind(&mut document, "force", all.map(|all| &all.force[..]), range);
    merge_kind(&mut document, "choice", all.map(|all| &all.choice[..]), Tuned::key);
    Ok(document.to_string())
}

fn merge_kind<T: Serialize, K: Eq + Hash>(
    document: &mut DocumentMut,
    name: &str,
    [existing, found, loaded]: [&[T]; 3],
    key: impl Fn(&T) -> K,
) {
    let mut indices: HashMap<K, usize> = existing.iter().map(&key).zip(0..).collect();
    let lacking: Vec<&T> = loaded.iter().filter(|new| !indices.contains_key(&key(new))).collect();
    if lacking.is_empty() && found.is_empty() {
        return;
    }
    let item = document.entry(name).or_insert(Item::None);
    let mut tables = std::mem::take(item).into_array_of_tables().unwrap_or_default();
    for entry in lacking.into_iter().chain(found) {
        let mut table = table_of(entry);
        match indices.entry(key(entry)) {
            Entry::Occupied(index) => {
                replace(tables.get_mut(*index.get()).expect("a table an entry"), table);
            }
            Entry::Vacant(index) => {
                index.insert(tables.len());
                table.decor_mut().set_prefix("\n");
                tables.push(table);
            }
        }
    }
    *item = Item::ArrayOfTables(tables);
    if let Some(mut name) = document.key_mut(name) {
        name.leaf_decor_mut().clear();
    }
}

fn table_of(entry: &impl Serialize) -> Table {
    let document = toml_edit::ser::to_document(entry).expect("entries hold plain values");
    let mut table = Table::new();
    for (name, item) in document.iter() {
        let value = item.as_float().map_or_else(|| item.clone(), |number| readable(number).into());
        table.insert(name, value);
    }
    table
}

/// Four digits, with an exponent where there would be a row of zeros.
fn readable(number: f64) -> Value {
    let rounded: f64 = format!("{number:.3e}").parse().expect("a number was printed");
    if rounded == 0.0 || (0.01..1e7).contains(&rounded) {
        rounded.into()
    } else {
        format!("{rounded:e}").parse().expect("Rust's exponents are TOML's")
    }
}

/// Gives `old` the values of `new`, and keeps the comments around those that remain.
fn replace(old: &mut Table, new: Table) {
    old.retain(|name, _| new.contains_key(name));
    for (name, mut item) in new {
        if let Some((before, after)) =
            old.get(&name).and_then(Item::as_value).zip(item.as_value_mut())
        {
            *after.decor_mut() = before.decor().clone();
        }
        old[&name] = item;
    }
}
