//! How a job ends when a rank does.

use rustix::process::Signal;

use crate::support::{Launch, PROCESS_TREE, assert_gone, bsprun, process_trees, program, send};

#[test]
fn the_status_is_that_of_the_rank_that_failed_first() {
    let script = "trap 'exit 9' TERM; [ $BSP_RANK = 2 ] && exit 7; sleep 300 & wait";
    let ended = bsprun().args(["-n", "4"]).script(script).finish().expect(7, &["rank 2", "7"]);
    assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
}

#[test]
fn a_killed_rank_is_named_with_its_signal_and_takes_everything_with_it() {
    let mut job = bsprun().args(["-n", "1"]).script(PROCESS_TREE).start();
    let pids = process_trees(&mut job, 1);
    send(pids[0], Signal::KILL);
    job.finish().expect(137, &["rank 0 on ", "SIGKILL"]);
    assert_gone(&pids);
}

#[test]
fn a_job_that_succeeds_leaves_no_daemon() {
    let mut job = bsprun().args(["-n", "2"]).script(PROCESS_TREE.trim_end_matches("wait")).start();
    let pids = process_trees(&mut job, 2);
    job.finish().ok();
    assert_gone(&pids);
}

#[test]
fn a_panic_a_crash_or_an_early_exit_is_named_once() {
    let failing = program(async |bsp| {
        bsp.sync().await?;
        match (bsp.rank(), std::env::var("BSP_FAULT").unwrap().as_str()) {
            (5, "panic") => panic!("the matrix is singular"),
            (5, "error") => Err(bsp.abort("the matrix is singular")),
            (5, "crash") => std::process::abort(),
            (5, _) => std::process::exit(0),
            _ => bsp.sync().await,
        }
    });
    for (fault, status, cause) in [
        ("panic", 101, "singular"),
        ("error", 1, "singular"),
        ("crash", 134, "SIGABRT"),
        ("exit", 1, "exit"),
    ] {
        let mut command = bsprun();
        command
            .current_dir(env!("CARGO_TARGET_TMPDIR"))
            .env("BSP_FAULT", fault)
            .args(["-n", "16"])
            .args(&failing);
        let ended = command.finish().expect(status, &["bsprun: rank 5 on ", cause]);
        assert_eq!(ended.stderr.matches("rank ").count(), 1, "{}", ended.stderr);
    }
}

#[test]
fn a_timeout_ends_the_job_and_says_what_the_ranks_were_doing() {
    let straggler = program(async |bsp| {
        if bsp.rank() == 1 {
            std::thread::sleep(std::time::Duration::from_secs(300));
        }
        bsp.sync().await
    });
    bsprun()
        .args(["-n", "3", "--timeout", "2s"])
        .args(straggler)
        .finish()
        .expect(124, &["rank 1", "2s"]);
}

/// With a host timeout of 2 s, a silent rank is given up after a little more than 4 s.
const TOO_LONG: std::time::Duration = std::time::Duration::from_secs(6);

#[test]
fn a_rank_that_computes_past_the_host_timeout_is_not_called_dead() {
    let slow = program(async |bsp| {
        bsp.sync().await?;
        std::thread::sleep(TOO_LONG * bsp.rank() as u32);
        bsp.sync().await
    });
    bsprun().args(["-n", "2", "--host-timeout", "2s"]).args(slow).finish().ok();
}

/// Copying gigabytes can take as long as the eight bytes here, whose page fault is held up.
#[test]
#[allow(unsafe_code)]
fn a_rank_that_copies_a_message_past_the_host_timeout_is_not_called_dead() {
    #[repr(align(65536))]
    struct Page([u8; 65536]);
    static mut PAGE: Page = Page([7; 65536]);
    fn protect(access: i32) {
        // SAFETY: the pages hold nothing else.
        assert_eq!(unsafe { libc::mprotect((&raw mut PAGE).cast(), size_of::<Page>(), access) }, 0);
    }
    extern "C" fn on_fault(_: i32) {
        std::thread::sleep(TOO_LONG);
        protect(libc::PROT_READ | libc::PROT_WRITE);
    }
    let slow = program(async |bsp| {
        if bsp.rank() == 0 {
            // SAFETY: the handler only sleeps and makes a system call, and nothing writes the page.
            let message = unsafe {
                libc::signal(libc::SIGSEGV, on_fault as *const () as usize);
                &*(&raw const PAGE.0).cast::<[u8; 8]>()
            };
            protect(libc::PROT_NONE);
            bsp.send(1, 0, message).await?;
        } else {
            let mut message = [0u8; 8];
            bsp.recv_into(0, 0, &mut message).await?;
            assert_eq!(message, [7; 8]);
        }
        bsp.sync().await
    });
    bsprun().args(["-n", "2", "--host-timeout", "2s"]).args(slow).finish().ok();
}
