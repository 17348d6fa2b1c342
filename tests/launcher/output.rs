//! What the ranks write.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;

use crate::fake_hosts::FakeHosts;
use crate::support::{BSPRUN, Launch, bsprun, isolated, program};

#[test]
fn lines_written_in_fragments_come_out_whole() {
    let script = "for line in 1 2 3 4 5 6 7 8 9; do
        for piece in a b c; do printf $BSP_RANK$piece; printf $BSP_RANK$piece >&2; done; echo .$line; echo .$line >&2
    done";
    let ended = bsprun().args(["-n", "16"]).script(script).finish().ok();
    for text in [ended.stdout, ended.stderr] {
        assert_eq!(text.lines().count(), 16 * 9);
        for rank in 0..16 {
            let start = format!("{rank}a{rank}b{rank}c.");
            let own: String = text.lines().filter_map(|line| line.strip_prefix(&start)).collect();
            assert_eq!(own, "123456789", "{text}");
        }
    }
}

#[test]
fn very_long_lines_stay_whole_when_stdout_and_stderr_are_one_file() {
    let rank = r"head -c 1000000 /dev/zero | tr '\0' $BSP_RANK >&$((BSP_RANK % 2 + 1)); echo >&$((BSP_RANK % 2 + 1))";
    let ended = isolated("sh")
        .args(["-c", r#"exec "$0" -n 4 sh -c "$1" 2>&1"#, BSPRUN, rank])
        .finish()
        .ok();
    assert!(ended.sorted_lines() == ["0", "1", "2", "3"].map(|digit| digit.repeat(1_000_000)));
}

#[test]
fn ranks_that_print_in_turn_are_shown_in_turn() {
    let turns = program(async |bsp| {
        for turn in 0..400 {
            if turn * 7 % 11 % bsp.size() == bsp.rank() {
                println!("{turn}a\n{turn}b");
            }
            bsp.sync().await?;
        }
        Ok(())
    });
    let expected: Vec<_> =
        (0..400).flat_map(|turn| [format!("{turn}a"), format!("{turn}b")]).collect();
    assert_eq!(bsprun().args(["-n", "3"]).args(turns).finish().ok().lines(), expected);
}

#[test]
fn the_order_holds_even_if_the_agent_does_not_run_between_the_writes() {
    let folder = TempDir::new().unwrap();
    let script = r#"after() { until [ -e $1 ]; do sleep 0.01; done; }
        case $BSP_RANK in
        0) after up; kill -STOP $PPID; echo first; touch a; after b; echo third ;;
        1) touch up; after a; echo second; touch b; sleep 0.2; kill -CONT $PPID ;;
        esac"#;
    let ended = bsprun().current_dir(&folder).args(["-n", "2"]).script(script).finish().ok();
    assert_eq!(ended.stdout, "first\nsecond\nthird\n");
}

#[test]
fn a_prompt_appears_at_once_and_does_not_hold_the_others_up_for_ever() {
    let folder = TempDir::new().unwrap();
    let script = r#"case $BSP_RANK in
        0) printf 'Name? '; read -r name; echo "Hello, $name" ;;
        1) until [ -e go ]; do sleep 0.01; done; echo meanwhile ;;
        esac"#;
    let mut job = bsprun().current_dir(&folder).args(["-n", "2"]).script(script).start();
    job.stdout.expect("Name? ", 1);
    fs::write(folder.path().join("go"), "").unwrap();
    job.stdout.expect("meanwhile\n", 1);
    job.write(b"Ada\n");
    assert_eq!(job.finish().ok().stdout, "Name? \nmeanwhile\nHello, Ada\n");
}

#[test]
fn the_last_output_of_a_rank_that_aborts_arrives() {
    let script = "ulimit -c 0; [ $BSP_RANK = 0 ] && exec sleep 300; seq 3000; printf last; printf words >&2; kill -ABRT $$";
    let ended =
        bsprun().args(["-n", "2"]).script(script).finish().expect(134, &["words\nbsprun: rank 1"]);
    assert!(ended.stdout.ends_with("2999\n3000\nlast"));
}

#[test]
fn unfinished_lines_of_different_ranks_are_not_joined() {
    assert_eq!(bsprun().args(["-n", "3", "printf", "x"]).finish().ok().stdout, "x\nx\nx");
}

#[test]
fn a_rank_may_open_its_streams_by_name() {
    let ended =
        bsprun().args(["-n", "2"]).script("echo a >/dev/stdout; echo b >/dev/stderr").finish().ok();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("a\na\n", "b\nb\n"));
}

#[test]
fn tags_and_banners_name_the_rank() {
    let ended = bsprun()
        .args(["-n", "2", "--tag-output"])
        .script("printf 'a\\nb\\n'; echo c >&2")
        .finish()
        .ok();
    assert_eq!(ended.sorted_lines(), ["[0] a", "[0] b", "[1] a", "[1] b"]);
    assert!(ended.stderr.contains("[1] c\n"));

    let ended = FakeHosts::new()
        .bsprun("ash,elm")
        .arg("-splitio")
        .script("printf 'a\\nb\\n'")
        .finish()
        .ok();
    let [ash, elm] = ["---- rank 0 on ash ----\na\nb\n", "---- rank 1 on elm ----\na\nb\n"];
    assert!([[ash, elm].concat(), [elm, ash].concat()].contains(&ended.stdout), "{}", ended.stdout);
}

#[test]
fn an_output_folder_gets_two_fresh_files_a_rank() {
    let folder = TempDir::new().unwrap();
    let logs = folder.path().join("new/logs");
    for word in ["earlier", "later"] {
        let script = format!("printf {word}$BSP_RANK; echo oops >&2");
        assert_eq!(
            bsprun()
                .args(["-n", "2", "--output-dir"])
                .arg(&logs)
                .script(&script)
                .finish()
                .ok()
                .stdout,
            ""
        );
    }
    let texts = ["0.out", "0.err", "1.out", "1.err"]
        .map(|name| fs::read_to_string(logs.join(name)).unwrap());
    assert_eq!(texts, ["later0", "oops\n", "later1", "oops\n"]);
}

#[test]
fn a_reader_that_closes_the_pipe_ends_the_job_quietly() {
    let ended = isolated("sh")
        .args(["-c", r#"{ "$0" -n 4 yes; echo $? >&2; } | head -2"#, BSPRUN])
        .finish()
        .ok();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("y\ny\n", "141\n"));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let full = File::create("/dev/full").unwrap();
    let output = bsprun().args(["-n", "2", "echo", "x"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout: No space left")
    );
}

#[test]
fn a_paused_reader_holds_the_ranks_back_and_nobody_is_called_dead() {
    let hosts = FakeHosts::new();
    let mut command = hosts.bsprun("ash,elm");
    command.args(["--host-timeout", "2s"]).script("yes | head -c 8000000; touch finished");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut [0; 2]).unwrap();
    std::thread::sleep(Duration::from_millis(2500));
    assert!(!hosts.path("ash/finished").exists() && !hosts.path("elm/finished").exists());
    assert_eq!(std::io::copy(&mut stdout, &mut std::io::sink()).unwrap(), 16_000_000 - 2);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_stalled_reader_does_not_outlast_the_timeout() {
    let mut command = bsprun();
    command
        .args(["-n", "2", "--timeout", "0.3", "yes"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    assert_eq!(command.spawn().unwrap().wait().unwrap().code(), Some(124));
}

#[test]
fn every_ranks_progress_bar_shows_while_the_job_runs() {
    let script = r#"printf '\rbar%s' $BSP_RANK; sleep 300"#;
    let mut job = bsprun().args(["-n", "4", "--tag-output"]).script(script).start();
    for rank in 0..4 {
        job.stdout.expect(&format!("\r[{rank}] bar{rank}"), 1);
    }
}

#[test]
fn ranks_run_where_a_pipe_cannot_have_o_direct() {
    let folder = tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (source, filter) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launcher/no_direct_pipes.c"),
        folder.path().join("filter"),
    );
    isolated("cc").arg(source).arg("-o").arg(&filter).finish().ok();
    let ended = isolated(filter).args([BSPRUN, "-n", "2", "echo", "ran"]).finish();
    assert_eq!(ended.success(), "ran\nran\n");
}
