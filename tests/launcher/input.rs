//! What the ranks read.

use crate::fake_hosts::FakeHosts;
use crate::support::{BSPRUN, Launch, bsprun, isolated, noise};

#[test]
fn ten_megabytes_reach_a_slow_rank_0_unchanged_and_the_others_read_nothing() {
    let (input, hosts) = (noise(10_000_000), FakeHosts::new());
    for mut command in [bsprun(), hosts.bsprun("ash:2,elm")] {
        let script = "if [ $BSP_RANK = 0 ]; then sleep 0.2; cat; else echo read $(wc -c) >&2; fi";
        let mut job = command.args(["-n", "3"]).script(script).start();
        job.write(&input);
        assert!(job.finish().expect(0, &["read 0\nread 0\n"]).bytes == input);
    }
}

#[test]
fn any_rank_can_be_the_reader() {
    let hosts = FakeHosts::new();
    let mut job = hosts.bsprun("ash,elm:2").args(["--stdin", "2", "--tag-output", "cat"]).start();
    job.write(b"walnut\n");
    assert_eq!(job.finish().ok().stdout, "[2] walnut\n");
}

#[test]
fn stdin_none_leaves_it_for_the_next_command() {
    let mut job = isolated("sh")
        .args(["-c", r#""$0" -n 2 --stdin none cat; echo then; cat"#, BSPRUN])
        .start();
    job.write(b"kept\n");
    assert_eq!(job.finish().ok().stdout, "then\nkept\n");
}

#[test]
fn an_endless_input_that_nobody_reads_does_not_keep_the_job() {
    let ended = isolated("sh").args(["-c", r#"yes | "$0" -n 2 echo done"#, BSPRUN]).finish().ok();
    assert_eq!(ended.stdout, "done\ndone\n");
}

#[test]
fn a_closed_or_unreadable_stdin_is_an_empty_one() {
    for redirection in ["<&-", "0>/dev/null"] {
        let line = format!(r#""$0" -n 1 wc -c {redirection}"#);
        assert_eq!(isolated("sh").args(["-c", &line, BSPRUN]).finish().ok().stdout, "0\n");
    }
}

/// So a password prompt fails at once, instead of hanging the job.
#[test]
fn no_rank_has_the_terminal() {
    let look = "sh -c '(: </dev/tty) 2>/dev/null && echo has || echo lacks'";
    let line = format!("{look}; {BSPRUN} -n 1 --stdin none {look}");
    let ended = isolated("script").args(["-qec", &line, "/dev/null"]).finish().ok();
    assert_eq!(ended.lines(), ["has", "lacks"]);
}
