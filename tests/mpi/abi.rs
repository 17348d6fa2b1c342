//! Our header beside MPICH's.

use std::fs;

use crate::programs::Prefix;
use crate::support::{Launch, isolated};

const HEADER: &str = include_str!("../../mpi/include/mpi.h");
const TYPES: &str =
    "Comm Datatype Errhandler Group Info Message Op Request Win Fint Aint Count Offset File Status";

#[test]
#[ignore = "needs MPICH"]
fn every_constant_size_and_offset_is_mpichs() {
    let names =
        HEADER.lines().filter_map(|line| line.strip_prefix("#define MPI_")?.split(' ').next());
    let constants = names.filter(|name| !name.ends_with("VERSION")).map(|name| {
        match name.ends_with("DUP_FN") {
            true => format!("MPI_{name} == MPIR_Dup_fn"),
            false => format!("MPI_{name}"),
        }
    });
    let layouts = TYPES
        .split(' ')
        .flat_map(|name| ["sizeof", "_Alignof"].map(|of| format!("{of}(MPI_{name})")));
    let fields = "count_lo count_hi_and_cancelled MPI_SOURCE MPI_TAG MPI_ERROR".split(' ');
    let offsets = fields.map(|field| format!("offsetof(MPI_Status, {field})"));
    let lines = constants
        .chain(layouts)
        .chain(offsets)
        .map(|it| format!("printf(\"{it} %ld\\n\", (long)({it}));\n"));
    let source = format!(
        "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{}}}\n",
        String::from_iter(lines)
    );
    let prefix = Prefix::new();
    fs::write(prefix.path("values.c"), source).unwrap();
    let values = |compiler| {
        isolated(prefix.build("values", &format!("{compiler} values.c"))).finish().success()
    };
    let (ours, theirs) = (values("mpicc"), values("mpicc.mpich"));
    let differing =
        Vec::from_iter(ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs));
    assert!(differing.is_empty() && ours.lines().count() > 300, "{differing:?}");
}

#[test]
#[ignore = "needs MPICH"]
fn every_prototype_is_mpichs() {
    // A second declaration of another type is an error. MPICH has macros for `c2f` and `f2c`.
    let declarations = HEADER.split("\nSUPERSTEP_MPI").skip(1).filter_map(|text| {
        let (result, text) = text.split_once('(')?.1.split_once(", ")?;
        let (name, text) = text.split_once(", ")?;
        Some(format!(
            "#ifndef {name}\n(void){name};\nextern {result} {name}{};\n#endif\n",
            text.split_once(");")?.0
        ))
    });
    let declarations = Vec::from_iter(declarations);
    assert!(declarations.len() > 350);
    let prefix = Prefix::new();
    fs::write(
        prefix.path("again.c"),
        format!("#include <mpi.h>\nvoid all(void) {{\n{}}}\n", declarations.concat()),
    )
    .unwrap();
    prefix.run("mpicc.mpich -w -fsyntax-only again.c").success();
}
