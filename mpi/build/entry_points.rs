//! For each call, a C function that turns its arguments into Rust's and passes them to the function
//! of the same name, in lower case and without `MPI_`. See `src/entry.rs`.

use crate::header::{Function, Parameter};

pub fn write(functions: &[Function<'_>]) -> String {
    let definitions: String = functions.iter().map(|one| define(one, functions)).collect();
    let names: String =
        functions.iter().map(|Function { name, .. }| format!("{name} P{name};\n")).collect();
    format!(
        "{definitions}
        /// Passes both names of every call to a macro.
        #[macro_export]
        macro_rules! with_entry_points {{ ($callback:ident) => {{ $callback! {{ {names} }} }} }}"
    )
}

fn define(function: &Function<'_>, all: &[Function<'_>]) -> String {
    let Function { result, name, parameters, is_missing } = function;
    let (declared, mut passed): (Vec<_>, Vec<_>) = parameters.iter().map(translate).unzip();
    let mut target = name["MPI_".len()..].to_lowercase();
    if *is_missing {
        // Every argument has a word of its own, and only a handle is looked at.
        let declare = |(one, declared): (&Parameter<'_>, String)| match one.base {
            "MPI_Comm" | "MPI_Win" if !one.is_pointer => declared,
            _ => "_: usize, ".to_owned(),
        };
        let declared: String = parameters.iter().zip(declared).map(declare).collect();
        let scope = scope(parameters);
        return format!(
            "pub unsafe extern \"C-unwind\" fn {name}(caller: f64, {declared}) -> c_int {{
                missing({name:?}, caller, {scope})
            }}\n"
        );
    }
    let signature = format!("Signature::new({name:?})");
    if has_collective(all, &format!("i{target}")) {
        passed.insert(0, format!("Mode::blocking({signature})"));
    } else if is_non_blocking_collective(function) {
        let request = passed.pop().expect("its last parameter is the request");
        passed.insert(0, format!("Mode::non_blocking({signature}, {request})"));
        target.remove(0);
    }
    let call = format!("calls::{target}({})", passed.join(", "));
    let (result, body) = match *result {
        "int" => (
            "c_int",
            format!("run({name:?}, caller, {}, #[inline(always)] || {call})", scope(parameters)),
        ),
        "double" => ("f64", call),
        other => (other, call),
    };
    format!(
        "pub unsafe extern \"C-unwind\" fn {name}(caller: f64, {}) -> {result} {{ unsafe {{ {body} }} }}\n",
        declared.concat()
    )
}

/// A collective and its non-blocking form share one function, which is told the mode.
fn is_non_blocking_collective(function: &Function<'_>) -> bool {
    let has = |name: &str| function.parameters.iter().any(|one| one.name.ends_with(name));
    function.name.starts_with("MPI_I") && has("comm") && has("request") && !has("tag")
}

fn has_collective(all: &[Function<'_>], name: &str) -> bool {
    let is_named = |one: &&Function<'_>| one.name["MPI_".len()..].eq_ignore_ascii_case(name);
    all.iter().find(is_named).is_some_and(is_non_blocking_collective)
}

/// The object whose handler gets the call's errors.
fn scope(parameters: &[Parameter<'_>]) -> String {
    let is_object = |one: &&Parameter<'_>| ["MPI_Comm", "MPI_Win"].contains(&one.base);
    match (parameters.iter().filter(is_object).find(|one| !one.is_pointer), parameters) {
        (Some(Parameter { name, .. }), _) => format!("Scope::from({name})"),
        (None, [only @ Parameter { name: "comm" | "win", .. }]) => {
            format!("{}.as_ref().map_or(Scope::Process, |&handle| handle.into())", only.name)
        }
        _ => "Scope::Process".to_owned(),
    }
}

/// A parameter's declaration, and the argument that is made of it.
fn translate(parameter: &Parameter<'_>) -> (String, String) {
    let Parameter { is_const, base, is_pointer, name, suffix } = *parameter;
    let base = if base == "int" { "c_int" } else { base };
    let with = |function: &str| format!("{function}({name}, {name:?})");
    let (kind, argument) = match (base, is_pointer, suffix) {
        (_, _, "[]") => (format!("*mut {base}"), with("Array::new")),
        (_, _, "[][3]") => (format!("*mut [{base}; 3]"), with("Array::new")),
        (_, false, _) => (base.to_owned(), name.to_owned()),
        _ if base == "void" || name == "argc" || name == "argv" => ("Address".into(), name.into()),
        _ if base.ends_with("_function") => (format!("Option<{base}>"), name.to_owned()),
        ("char", ..) if is_const => ("*const c_char".into(), with("c_string") + "?"),
        ("char", ..) => ("*mut u8".into(), with("Array::new")),
        ("MPI_Status", ..) if is_const => {
            ("*mut Status".into(), with("Statuses::new") + ".read()?")
        }
        ("MPI_Status", ..) => ("*mut Status".into(), with("Statuses::new")),
        _ => (format!("*mut {base}"), with("cell") + "?"),
    };
    (format!("{name}: {kind}, "), argument)
}
