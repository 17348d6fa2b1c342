//! A program that a rank starts is a job of its own.

use std::process::Command;

use crate::support::{Launch, bsprun, program};

#[test]
fn a_helper_is_a_job_of_one_rank_however_it_is_started() {
    let job = program(async |bsp| {
        if std::env::var_os("IS_HELPER").is_some() {
            println!("helper {} of {}", bsp.rank(), bsp.size());
            return Ok(());
        }
        // The second outlives its shell, and has lost its parent by the time that it starts.
        for script in [r#""$@""#, r#"(while [ -e /proc/$$ ]; do sleep 0.01; done; exec "$@") &"#] {
            let mut command = Command::new("sh");
            command.args(["-c", script, "sh"]).args(std::env::args()).env("IS_HELPER", "1");
            let mut shell = command.stdout(std::process::Stdio::piped()).spawn()?;
            let mut text = String::new();
            shell.wait()?;
            std::io::Read::read_to_string(&mut shell.stdout.unwrap(), &mut text)?;
            print!("{text}");
        }
        bsp.sync().await
    });
    assert_eq!(bsprun().args(["-n", "2"]).args(job).finish().ok().lines(), ["helper 0 of 1"; 4]);
}
