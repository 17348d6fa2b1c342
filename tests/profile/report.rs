//! `bspbench report`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use superstep::prelude::*;
use superstep::{Error, Result};

use crate::trace::Trace;

const MARKUP: &str = "</title></svg><script>document.title='é\\\"'</script>\n<b>&amp;";

/// The page, or the error message.
fn report(trace: &Trace) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bspbench"));
    let output = command.arg("report").arg(trace.path()).output().unwrap();
    let page = fs::read_to_string(trace.path().with_extension("html"));
    match output.status.code() {
        Some(0) => Ok(page.unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

/// The cells after `label` in its row of the table.
fn row<'a>(page: &'a str, label: &str) -> Vec<&'a str> {
    let row = page.split_once(&format!("<tr><td>{label}</td><td>")).unwrap().1;
    row.split_once("</td></tr>").unwrap().0.split("</td><td>").collect()
}

/// In each step the last rank computes for 4 ms and the others for 1, and all put 20 kB.
async fn unbalanced(bsp: &mut Bsp, label: &str, steps: usize) -> Result<()> {
    let area = bsp.register(vec![0u8; 20_000]);
    bsp.label(label);
    for _ in 0..steps {
        bsp.compute(Duration::from_millis(if bsp.next() == 0 { 4 } else { 1 })).await;
        bsp.put(bsp.next(), area, 0, &[1; 20_000]);
        bsp.sync().await?;
    }
    Ok(())
}

#[test]
fn the_figures_are_the_jobs_and_the_prediction_is_close() {
    let trace = Trace::new();
    trace.simulated(3).run(async |bsp| unbalanced(bsp, "stencil", 10).await).unwrap();
    let page = report(&trace).unwrap();
    let cells = row(&page, "stencil");
    assert_eq!(cells[..4], ["sync", "10", "200 kB", "40 ms"]);
    let ratio: f64 = cells[8].trim_end_matches('×').parse().unwrap();
    assert!((0.7..1.1).contains(&ratio) && cells[9] == "2.00×", "{cells:?}");
    assert!(page.contains("<dd>600 kB</dd>") && page.contains("40 ms, fell to rank 2"));
    assert!(page.contains("rank 2 on host2 → rank 0 on host0 200 kB"));
    assert!(!page.contains("href") && !page.contains("src=") && !page.contains("url("));
}

fn failed_job_with_markup() -> Trace {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        unbalanced(bsp, MARKUP, 2).await?;
        Err::<(), _>(Error::other(MARKUP))
    };
    trace.simulated(2).run(program).unwrap_err();
    trace
}

#[test]
fn labels_and_errors_stay_text() {
    let trace = failed_job_with_markup();
    assert_eq!(trace.of(0, "superstep")[0]["args"]["label"], MARKUP);
    let page = report(&trace).unwrap();
    assert!(page.contains("The job failed") && page.contains("&lt;b&gt;&amp;amp;"));
    assert!(!page.contains("<script") && !page.contains("<b>&"));
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_finds_four_charts_and_no_markup_of_the_users() {
    let trace = failed_job_with_markup();
    report(&trace).unwrap();
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    browser.args(["--no-first-run", "--disable-component-update", "--disable-sync"]);
    browser.arg(format!("--user-data-dir={}", trace.path().with_extension("browser").display()));
    if rustix::process::geteuid().is_root() {
        browser.arg("--no-sandbox");
    }
    let output = browser.arg(trace.path().with_extension("html")).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    assert_eq!(tree.matches("<svg ").count(), 4, "{tree}");
    assert!(
        tree.contains("<td>&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;") && !tree.contains("<script")
    );
}

#[test]
fn the_page_stays_small_for_many_steps_and_many_ranks() {
    for (ranks, steps) in [(2, 1500), (70, 1)] {
        let trace = Trace::new();
        trace.simulated(ranks).run(async |bsp| unbalanced(bsp, "long", steps).await).unwrap();
        let page = report(&trace).unwrap();
        assert_eq!(row(&page, "long")[1], steps.to_string());
        assert!(page.len() < 1 << 20 && page.contains("share of that moment"), "{}", page.len());
    }
}

#[test]
fn a_profile_that_was_saved_again_gives_the_same_page() {
    let trace = failed_job_with_markup();
    let page = report(&trace).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&fs::read(trace.path()).unwrap()).unwrap();
    fs::write(trace.path(), format!("\u{feff}{file:#}").replace('\n', "\r\n")).unwrap();
    assert_eq!(report(&trace).unwrap(), page);
}

#[test]
fn a_profile_of_version_1_opens_whole() {
    let trace = Trace::new();
    fs::write(trace.path(), include_str!("fixtures/version-1.json")).unwrap();
    let page = report(&trace).unwrap();
    assert_eq!(row(&page, "halo")[..4], ["sync", "1", "1 kB", "3 ms"]);
    assert_eq!(row(&page, "residual")[..3], ["allreduce", "1", "32 B"]);
    assert!(page.contains("src/main.rs:8:102: diverged"));
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let trace = Trace::new();
    assert!(report(&trace).unwrap_err().contains("No such file"));
    let rank = r#"{"cat":"rank","args":{"ranks":2}}"#;
    let profile = |events: &str| format!(r#"{{"superstepProfile":1,"traceEvents":[{events}]}}"#);
    for (text, cause) in [
        (r#"{"traceEvents":[]}"#.to_owned(), "did not write this file"),
        (r#"{"superstepProfile":2}"#.to_owned(), "not version 2"),
        ("[1]".to_owned(), "expected a profile"),
        (profile(""), "no rank joined"),
        (profile(rank).replace("]}", ","), "EOF"),
        (profile(&rank.replace('2', "99999999999")), "a job of 99999999999 ranks"),
        (profile(&format!(r#"{rank},{{"cat":"compute","pid":2}}"#)), "rank 2 is not among"),
        (profile(&format!(r#"{rank},{{"cat":"compute","dur":-1}}"#)), "from 0 to -1"),
    ] {
        fs::write(trace.path(), &text).unwrap();
        let message = report(&trace).unwrap_err();
        assert!(message.contains(cause) && message.contains("run.json"), "{text}: {message}");
    }
}

#[test]
fn every_label_has_a_row_and_the_rows_hold_all_the_time() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        bsp.label("setup");
        bsp.compute(Duration::from_secs(2)).await;
        bsp.label("shift");
        for _ in 0..4 {
            bsp.compute(Duration::from_secs(1)).await;
            bsp.send(bsp.next(), 0, &[0u8; 50_000]).await?;
            bsp.recv(bsp.previous(), 0).await?;
        }
        bsp.label("sum");
        bsp.allreduce(&mut [0u64], Sum).await
    };
    trace.simulated(2).run(program).unwrap();
    let page = report(&trace).unwrap();
    assert_eq!(row(&page, "setup")[..4], ["computation", "0", "0", "2 s"]);
    assert_eq!(row(&page, "shift")[..4], ["messages", "0", "200 kB", "4 s"]);
    let all = row(&page, "All");
    assert_eq!(all[2..4], ["200 kB", "6 s"]);
    assert!(page.contains(&format!("<dt>Elapsed</dt><dd>{}</dd>", all[7])), "{all:?}");
}
