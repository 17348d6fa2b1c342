//! Getting shared memory, doing without it, and keeping it from others.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{
    RecvAncillaryBuffer, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg,
};
use rustix::process::Signal;
use superstep::prelude::*;

use crate::rendezvous::{free_address, rank};
use crate::support::{
    Job, Launch, all_to_all, bsprun, eventually, is_running, own_memory, program, send,
};

async fn say_transport(bsp: &mut Bsp) -> superstep::Result<()> {
    all_to_all(bsp).await?;
    println!("shares memory: {}", own_memory("RssShmem") > 0);
    Ok(())
}

#[test]
fn ranks_of_a_rendezvous_share_memory() {
    let (program, at) = (program(async |bsp| say_transport(bsp).await), free_address());
    let ranks = [0, 1, 2].map(|number| rank(&program, number, 3, at).start());
    for ended in ranks.map(Job::finish) {
        assert!(ended.ok().stdout.contains("shares memory: true"));
    }
}

#[test]
fn a_job_falls_back_to_tcp_and_says_why() {
    let program = program(async |bsp| say_transport(bsp).await);
    let run = |flags: &[&str], limit: &str| {
        let script = format!("{limit}\nexec \"$@\"");
        let mut command = bsprun();
        command.args(["-v", "-npes", "3"]).args(flags).script(&script).arg("sh").args(&program);
        let ended = command.finish().ok();
        let reason = ended.stderr.lines().find(|line| line.contains("talk by TCP"));
        (ended.stdout.matches("shares memory: true").count(), reason.unwrap_or_default().to_owned())
    };
    assert_eq!(run(&[], ""), (3, String::new()));
    assert_eq!(run(&["--transport", "tcp"], ""), (0, String::new()));
    assert_eq!(run(&["-x", "BSP_TRANSPORT=tcp", "--transport", "auto"], ""), (3, String::new()));
    let (sharing, reason) = run(&[], "ulimit -f 100");
    assert!(sharing == 0 && reason.contains("`ulimit -f` allows"), "{reason}");
    let (sharing, reason) = run(&[], "[ $BSP_RANK = 1 ] && export BSP_TRANSPORT=tcp");
    assert!(sharing == 0 && reason.contains("rank 1 has BSP_TRANSPORT=tcp"), "{reason}");
}

/// The abstract names of a process's Unix sockets.
fn socket_names(pid: u32) -> Vec<String> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let links =
        Vec::from_iter(entries.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok()));
    let table = std::fs::read_to_string("/proc/net/unix").unwrap();
    let name = |row: &str| match Vec::from_iter(row.split_whitespace())[..] {
        [.., inode, name] if links.contains(&format!("socket:[{inode}]").into()) => {
            name.strip_prefix('@').map(str::to_owned)
        }
        _ => None,
    };
    table.lines().filter_map(name).collect()
}

#[test]
fn a_caller_without_the_secret_gets_no_memory() {
    let (program, at) = (program(async |bsp| say_transport(bsp).await), free_address());
    let first = rank(&program, 0, 2, at).start();
    let listener =
        || socket_names(first.id()).into_iter().find(|name| name.matches('/').count() == 1);
    eventually("rank 0 offers its memory", || socket_names(first.id()).len() >= 3);
    let address = SocketAddr::from_abstract_name(listener().unwrap()).unwrap();

    let (mut stream, mut challenge) = (UnixStream::connect_addr(&address).unwrap(), [0; 16]);
    stream.read_exact(&mut challenge).unwrap();
    stream.write_all(blake3::hash(&challenge).as_bytes()).unwrap();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut bytes = [0; 8];
    let into = &mut [IoSliceMut::new(&mut bytes)];
    let answer = rustix::net::recvmsg(&stream, into, &mut control, RecvFlags::empty()).unwrap();
    assert_eq!((answer.bytes, control.drain().count()), (0, 0));

    // A caller that says nothing holds nobody up.
    let _silent = UnixStream::connect_addr(&address).unwrap();
    assert!(rank(&program, 1, 2, at).finish().ok().stdout.contains("shares memory: true"));
    first.finish().ok();
}

/// The name follows from the secret, so anyone who has seen one job can take it before the next.
#[test]
fn memory_that_no_rank_has_made_is_not_used() {
    let (program, at) = (program(async |bsp| say_transport(bsp).await), free_address());
    let first = rank(&program, 0, 2, at).start();
    eventually("rank 0 offers its memory", || socket_names(first.id()).len() >= 3);
    let name = socket_names(first.id()).into_iter().find(|name| name.matches('/').count() == 1);
    rank(&program, 1, 2, at).finish().ok();
    first.finish().ok();

    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name.unwrap()).unwrap());
    let memory = File::from(memfd_create("foreign", MemfdFlags::CLOEXEC).unwrap());
    memory.set_len(16 << 20).unwrap();
    let ranks = [0, 1].map(|number| rank(&program, number, 2, at).start());
    for stream in listener.unwrap().incoming().take(2) {
        let mut stream = stream.unwrap();
        stream.write_all(&[0; 16]).unwrap();
        stream.read_exact(&mut [0; 32]).unwrap();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, files) = (SendAncillaryBuffer::new(&mut space), [memory.as_fd()]);
        control.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&stream, &[IoSlice::new(&[0; 8])], &mut control, SendFlags::empty()).unwrap();
    }
    for ended in ranks.map(Job::finish) {
        assert!(ended.ok().stdout.contains("shares memory: false"));
    }
    assert_eq!(memory.metadata().unwrap().blocks(), 0);
}

/// Whether a process has the job's memory mapped, and whether it has it open.
fn holds_memory(pid: u32) -> (bool, bool) {
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
    let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten();
    let mut links = entries.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    let name = "/memfd:superstep (deleted)";
    (maps.contains(name), links.any(|link| link.as_os_str() == name))
}

/// The ranks do nothing but copy into rings and slots, so the signal finds one in a write.
#[test]
fn a_rank_that_is_killed_or_stopped_in_a_write_hangs_nobody_and_leaves_nothing() {
    let program = program(async |bsp| {
        let (mut data, mut received) = (vec![[1u8; 4096]; 400], vec![[0u8; 4096]; 400]);
        println!("pid {} .", std::process::id());
        loop {
            bsp.bcast(1, &mut data).await?;
            let (next, previous) = (bsp.next(), bsp.previous());
            tokio::try_join!(bsp.send(next, 0, &data), bsp.recv_into(previous, 0, &mut received))?;
        }
    });
    for (signal, status, cause) in [(Signal::KILL, 137, "SIGKILL"), (Signal::STOP, 125, "stopped")]
    {
        let mut job = bsprun().args(["-npes", "3", "--host-timeout", "2s"]).args(&program).start();
        let text = job.stdout.expect(" .\n", 3);
        let pids: Vec<u32> = text
            .lines()
            .filter_map(|line| line.strip_prefix("pid ")?.strip_suffix(" .")?.parse().ok())
            .collect();
        // The memory has no name and no descriptor, so it goes with the last of these mappings.
        for &pid in &pids {
            eventually("the descriptor is closed", || holds_memory(pid) == (true, false));
        }
        assert_eq!(holds_memory(job.id()), (false, false));
        send(pids[1], signal);
        job.finish().failure(status, &["rank ", cause]);
        eventually("no rank is left", || !pids.iter().copied().any(is_running));
    }
}
