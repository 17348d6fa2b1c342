//! The primitives of direct remote memory access.

use std::ffi::{c_int, c_void};

use superstep_runtime::raw::{Slot, Supersteps};

use crate::arguments::{bytes, present, process, size};
use crate::process::{in_section, try_fast_path};
use crate::section::Section;

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_push_reg(address: *const c_void, nbytes: c_int) {
    in_section("bsp_push_reg", |section| {
        let length = size("size", nbytes)?;
        present("address", address, length).map_err(|is_null| is_null + ", but size is not 0")?;
        // SAFETY: C keeps an area valid for as long as puts and gets name it.
        let slot = unsafe { section.steps.register(address.cast_mut().cast(), length) };
        section.registrations.push(address.addr(), slot);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn bsp_pop_reg(address: *const c_void) {
    in_section("bsp_pop_reg", |section| Ok(section.registrations.pop(address.addr())?));
}

/// The other end of a put or a get.
struct RemoteRange {
    pid: usize,
    slot: Slot,
    offset: usize,
    length: usize,
}

/// Checks what all puts and gets have in common, and lets `start` hand one to the engine.
#[inline(always)]
fn transfer(
    primitive: &'static str,
    (pid, area, offset, nbytes): (c_int, *const c_void, c_int, c_int),
    start: impl FnOnce(&mut Supersteps, RemoteRange) -> Result<(), String>,
) {
    in_section(primitive, |section| {
        if nbytes == 0 {
            return Ok(());
        }
        let remote = RemoteRange {
            pid: process("pid", pid, section.team.size())?,
            length: size("nbytes", nbytes)?,
            offset: size("offset", offset)?,
            slot: section.registrations.find(area.addr())?,
        };
        start(&mut section.steps, remote)?;
        match section.steps.take_error() {
            Some(error) => Err(error.report().cause.clone().into()),
            None => Ok(()),
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_put(
    pid: c_int,
    src: *const c_void,
    dst: *mut c_void,
    offset: c_int,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe {
        if !try_put_word(pid, src, dst, offset, nbytes) {
            put(pid, src, dst, offset, nbytes);
        }
    }
}

/// A put of an `int` or a `double` into the area that was named last, if nothing is special about it.
///
/// # Safety
/// As for `bsp_put`.
#[inline(always)]
unsafe fn try_put_word(
    pid: c_int,
    src: *const c_void,
    dst: *mut c_void,
    offset: c_int,
    nbytes: c_int,
) -> bool {
    try_fast_path(
        #[inline(always)]
        |Section { steps, registrations, .. }| {
            // Negative numbers become ones that are out of range.
            let (pid, offset) = (pid as u32 as usize, offset as u32 as usize);
            match registrations.recent {
                // SAFETY: `src` is valid for `nbytes`.
                Some((address, slot)) if address == dst.addr() && !src.is_null() => unsafe {
                    match nbytes {
                        8 => steps.try_put::<8>(pid, slot, offset, *src.cast()),
                        4 => steps.try_put::<4>(pid, slot, offset, *src.cast()),
                        _ => false,
                    }
                },
                _ => false,
            }
        },
    )
}

/// The general `bsp_put`, kept apart so that the fast path saves no registers.
///
/// # Safety
/// As for `bsp_put`.
#[inline(never)]
unsafe extern "C" fn put(
    pid: c_int,
    src: *const c_void,
    dst: *mut c_void,
    offset: c_int,
    nbytes: c_int,
) {
    transfer("bsp_put", (pid, dst, offset, nbytes), |steps, to| {
        // SAFETY: `src` is valid during the call.
        steps.put("bsp_put", to.pid, to.slot, to.offset, unsafe { bytes("src", src, to.length)? });
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_hpput(
    pid: c_int,
    src: *const c_void,
    dst: *mut c_void,
    offset: c_int,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe {
        if !try_put_word(pid, src, dst, offset, nbytes) {
            put_unbuffered(pid, src, dst, offset, nbytes);
        }
    }
}

/// # Safety
/// As for `bsp_hpput`.
#[inline(never)]
unsafe extern "C" fn put_unbuffered(
    pid: c_int,
    src: *const c_void,
    dst: *mut c_void,
    offset: c_int,
    nbytes: c_int,
) {
    transfer("bsp_hpput", (pid, dst, offset, nbytes), |steps, to| {
        present("src", src, to.length)?;
        // SAFETY: `src` is valid until the sync has ended.
        unsafe {
            steps.put_unbuffered("bsp_hpput", to.pid, to.slot, to.offset, src.cast(), to.length)
        };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_get(
    pid: c_int,
    src: *const c_void,
    offset: c_int,
    dst: *mut c_void,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe { get("bsp_get", (pid, src, offset, nbytes), dst) }
}

/// The engine's gets copy only what is short or overlaps, so this is `bsp_get` by another name.
#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_hpget(
    pid: c_int,
    src: *const c_void,
    offset: c_int,
    dst: *mut c_void,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe { get("bsp_hpget", (pid, src, offset, nbytes), dst) }
}

/// # Safety
/// As for `bsp_get`.
unsafe fn get(
    primitive: &'static str,
    remote: (c_int, *const c_void, c_int, c_int),
    dst: *mut c_void,
) {
    transfer(primitive, remote, |steps, from| {
        present("dst", dst, from.length)?;
        // SAFETY: `dst` is valid during the sync.
        unsafe { steps.get(primitive, from.pid, from.slot, from.offset, dst.cast(), from.length) };
        Ok(())
    });
}
