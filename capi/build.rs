//! Compiles the few entry points that stable Rust cannot define.

fn main() {
    println!("cargo::rerun-if-changed=src/shims.c");
    println!("cargo::rerun-if-changed=include");
    cc::Build::new().file("src/shims.c").include("include").compile("superstep_shims");
}
