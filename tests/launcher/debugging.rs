//! Ranks under gdb.

use crate::fake_hosts::FakeHosts;
use crate::support::{Launch, bsprun, isolated, program};

#[test]
#[ignore = "needs gdb"]
#[allow(unsafe_code)]
fn a_rank_that_a_debugger_holds_is_not_dead() {
    let job = program(async |bsp| {
        bsp.sync().await?;
        if bsp.rank() == 1 {
            // A signal to the whole process would let this thread run on for a while.
            // SAFETY: the debugger takes the signal, and no handler runs.
            assert_eq!(unsafe { libc::raise(libc::SIGTRAP) }, 0);
        }
        bsp.sync().await?;
        println!("rank {} went on", bsp.rank());
        Ok(())
    });
    let mut job =
        bsprun().args(["-n", "2", "--debug", "1", "--host-timeout", "1s"]).args(job).start();
    job.write(b"run\n");
    job.stderr.expect("a debugger holds rank 1", 1);
    // Well past the time after which a silent rank is given up.
    std::thread::sleep(std::time::Duration::from_secs(4));
    job.write(b"continue\n");
    job.stdout.expect("went on", 2);
    job.finish().ok();
}

#[test]
#[ignore = "needs gdb"]
fn gdb_on_another_host_has_the_terminal_and_ctrl_c_is_its_own() {
    let hosts = FakeHosts::new();
    let launch = hosts.bsprun("ash:2");
    let words = std::iter::once(launch.get_program()).chain(launch.get_args());
    let words = String::from_iter(words.map(|word| format!("{:?} ", word.to_str().unwrap())));
    let rank = r#"[ $BSP_RANK = 0 ] || { echo on-$HOST-$((6 * 7)); read line; exit 5; }"#;
    let line = format!("stty -g; {words} --debug 1 sh -c '{rank}'; echo status $?; stty -g");
    let mut job = isolated("script").env("TERM", "dumb").args(["-qec", &line, "/dev/null"]).start();
    job.stdout.expect("(gdb) ", 1);
    job.write(b"run\r");
    job.stdout.expect("on-ash-42", 1);
    job.write(b"\x03");
    job.stdout.expect("received signal SIGINT", 1);
    job.stdout.expect("(gdb) ", 2);
    job.write(b"continue\r");
    job.stdout.expect("Continuing", 1);
    job.write(b"\r");
    job.stdout.expect("(gdb) ", 3);
    job.write(b"quit\r");
    job.stdout.expect("status 5", 1);
    let ended = job.finish();
    assert_eq!(ended.lines().first(), ended.lines().last(), "the terminal's modes have changed");
}
