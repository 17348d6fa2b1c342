//! Reading `mpi.h`.

pub struct Function<'a> {
    pub result: &'a str,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub is_missing: bool,
}

/// `const int counts[]` has the base `int` and the suffix `[]`.
pub struct Parameter<'a> {
    pub is_const: bool,
    pub base: &'a str,
    pub is_pointer: bool,
    pub name: &'a str,
    pub suffix: &'a str,
}

/// The numbers and handles as Rust constants, without their `MPI_`.
pub fn constants(header: &str) -> String {
    let constant = |line: &str| {
        let (name, value) = line.strip_prefix("#define MPI_")?.split_once(' ')?;
        let value = value.trim_matches(['(', ')']);
        let name = name.strip_prefix('2').map_or(name.to_owned(), |rest| format!("TWO_{rest}"));
        match value.split_once(')') {
            Some(("MPI_File", _)) => None,
            Some((cast, _)) if cast.ends_with('*') => None,
            Some((cast, value)) => Some(format!(
                "pub const {name}: {cast} = Handle::new({value}_u32.cast_signed());\n"
            )),
            None if value.starts_with("MPI") => None,
            None => Some(format!("pub const {name}: c_int = {value};\n")),
        }
    };
    header.lines().filter_map(constant).collect()
}

pub fn functions(header: &str) -> Vec<Function<'_>> {
    let function = |text| {
        let (kind, text) = str::split_once(text, '(')?;
        let (result, text) = text.split_once(", ")?;
        let (name, text) = text.split_once(", (")?;
        let parameters = text.split_once("));")?.0.split(',').filter_map(parameter).collect();
        Some(Function { result, name, parameters, is_missing: kind == "_MISSING" })
    };
    let declarations = header.split("\nSUPERSTEP_MPI").skip(1);
    declarations
        .map(|text| function(text).unwrap_or_else(|| panic!("cannot read {text}")))
        .collect()
}

/// `None` for `void` and `...`.
fn parameter(text: &str) -> Option<Parameter<'_>> {
    let text = text.trim();
    let (base, declarator) = text.trim_start_matches("const ").split_once(' ')?;
    let name = declarator.trim_start_matches('*');
    let (name, suffix) = name.split_at(name.find('[').unwrap_or(name.len()));
    let (is_const, is_pointer) = (text.starts_with("const "), declarator.starts_with('*'));
    Some(Parameter { is_const, base, is_pointer, name, suffix })
}
