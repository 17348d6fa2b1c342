//! Every command's help, version, completions and manual page.

use crate::support::{Launch, isolated};

/// Each command, with a flag of its own.
const COMMANDS: [(&str, &str); 6] = [
    (env!("CARGO_BIN_EXE_bsprun"), "host-timeout"),
    (env!("CARGO_BIN_EXE_bspbench"), "algorithm"),
    (env!("CARGO_BIN_EXE_ppf"), "in-place"),
    (env!("CARGO_BIN_EXE_brd"), "in-place"),
    (env!("CARGO_BIN_EXE_bcast"), "sweep-chunks"),
    (env!("CARGO_BIN_EXE_bspcc"), "bspslotsize"),
];

fn output(command: &str, arguments: &[&str]) -> String {
    isolated(command).args(arguments).finish().ok().stdout
}

#[test]
fn each_has_a_version_and_help() {
    for (command, _) in COMMANDS {
        assert!(output(command, &["--version"]).contains(env!("CARGO_PKG_VERSION")));
        assert!(output(command, &["--help"]).contains("--man"));
    }
}

#[test]
fn completions_are_valid_scripts_that_know_the_flags() {
    for (command, flag) in &COMMANDS[..5] {
        let script = output(command, &["--completions", "bash"]);
        assert!(script.contains(flag));
        isolated("bash").args(["-n", "-c", &script]).finish().ok();
        assert!(output(command, &["--completions=fish"]).contains(flag));
    }
}

#[test]
#[ignore = "needs man"]
fn manual_pages_render_without_a_warning() {
    for (command, flag) in COMMANDS {
        let script = r#""$0" --man | MANWIDTH=120 man --warnings -l -"#;
        let ended = isolated("sh").args(["-c", script, command]).finish().ok();
        assert!(ended.stderr.is_empty() && ended.stdout.contains(flag), "{ended:#?}");
    }
}
