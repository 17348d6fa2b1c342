//! Error classes, codes and their texts. The library's own codes are the classes.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use superstep_c::job::lock;

use crate::abi;
use crate::arguments::Array;
use crate::failure::{Failure, Result, ensure, fail};

macro_rules! classes {
    ($($class:ident $meaning:literal,)*) => {
        &[$((abi::$class, concat!("MPI_", stringify!($class)), $meaning)),*]
    };
}

const CLASSES: &[(c_int, &str, &str)] = classes![
    SUCCESS "no error",
    ERR_BUFFER "invalid buffer",
    ERR_COUNT "invalid count",
    ERR_TYPE "invalid datatype",
    ERR_TAG "invalid tag",
    ERR_COMM "invalid communicator",
    ERR_RANK "invalid rank",
    ERR_ROOT "invalid root",
    ERR_GROUP "invalid group",
    ERR_OP "invalid operator",
    ERR_TOPOLOGY "invalid topology",
    ERR_DIMS "invalid dimensions",
    ERR_ARG "invalid argument",
    ERR_UNKNOWN "unknown error",
    ERR_TRUNCATE "message truncated",
    ERR_OTHER "an error of no other class",
    ERR_INTERN "an error within the library",
    ERR_IN_STATUS "the statuses hold the errors",
    ERR_PENDING "the request has not ended",
    ERR_REQUEST "invalid request",
    ERR_ACCESS "permission denied",
    ERR_AMODE "invalid access mode",
    ERR_BAD_FILE "invalid file name",
    ERR_CONVERSION "a conversion function failed",
    ERR_DUP_DATAREP "the data representation exists already",
    ERR_FILE_EXISTS "the file exists",
    ERR_FILE_IN_USE "the file is in use",
    ERR_FILE "invalid file",
    ERR_INFO "invalid info",
    ERR_INFO_KEY "invalid info key",
    ERR_INFO_VALUE "invalid info value",
    ERR_INFO_NOKEY "no such info key",
    ERR_IO "input or output failed",
    ERR_NAME "no such service name",
    ERR_NO_MEM "out of memory",
    ERR_NOT_SAME "the ranks' arguments differ",
    ERR_NO_SPACE "no space is left",
    ERR_NO_SUCH_FILE "no such file",
    ERR_PORT "invalid port",
    ERR_QUOTA "the quota is used up",
    ERR_READ_ONLY "the file is read-only",
    ERR_SERVICE "invalid service name",
    ERR_SPAWN "processes could not be spawned",
    ERR_UNSUPPORTED_DATAREP "unsupported data representation",
    ERR_UNSUPPORTED_OPERATION "unsupported operation",
    ERR_WIN "invalid window",
    ERR_BASE "invalid base address",
    ERR_LOCKTYPE "invalid lock type",
    ERR_KEYVAL "invalid attribute key",
    ERR_RMA_CONFLICT "accesses to a window conflict",
    ERR_RMA_SYNC "wrong synchronisation of a window",
    ERR_SIZE "invalid size",
    ERR_DISP "invalid displacement",
    ERR_ASSERT "invalid assertion",
    ERR_RMA_RANGE "the target is outside the window",
    ERR_RMA_ATTACH "memory cannot be attached",
    ERR_RMA_SHARED "memory cannot be shared",
    ERR_RMA_FLAVOR "the window is of the wrong flavour",
    ERR_SESSION "invalid session",
    ERR_PROC_ABORTED "a process has aborted",
    ERR_VALUE_TOO_LARGE "the value is too large",
    ERR_LASTCODE "the last predefined code",
];

/// MPICH's header has more classes, up to this, and programs may pass them.
const LAST_CLASS: c_int = 127;

/// The attribute `MPI_LASTUSEDCODE`.
pub static LAST_USED_CODE: AtomicI32 = AtomicI32::new(abi::ERR_LASTCODE);
/// The class and the text of each code that the program has added, from `MPI_ERR_LASTCODE` up.
static ADDED: Mutex<Vec<(c_int, Vec<u8>)>> = Mutex::new(Vec::new());

thread_local! {
    /// This thread's latest error that was not fatal. `MPI_Error_string` gives it for that code.
    static LATEST: RefCell<(c_int, String)> = const { RefCell::new((-1, String::new())) };
}

/// `detail`, after the name of `code`.
pub fn describe(code: c_int, detail: &str) -> String {
    match predefined(code) {
        Some((name, _)) => format!("{name}: {detail}"),
        None => format!("error code {code}: {detail}"),
    }
}

pub fn remember(code: c_int, call: &str, detail: &str) {
    // A thread that is ending has lost its thread-local values.
    let _ = LATEST.try_with(|latest| latest.replace((code, format!(" ({call}: {detail})"))));
}

fn predefined(code: c_int) -> Option<(&'static str, &'static str)> {
    let listed = CLASSES.iter().find(|class| class.0 == code);
    let other = (1..=LAST_CLASS)
        .contains(&code)
        .then_some(("MPI error", "a class that Superstep never raises"));
    listed.map(|&(_, name, meaning)| (name, meaning)).or(other)
}

fn with_added<T>(code: c_int, work: impl FnOnce(&mut (c_int, Vec<u8>)) -> T) -> Result<T> {
    let index = usize::try_from(code.saturating_sub(abi::ERR_LASTCODE + 1)).ok();
    let mut added = lock(&ADDED);
    index.and_then(|index| added.get_mut(index)).map(work).ok_or_else(|| no_such_code(code))
}

fn no_such_code(code: c_int) -> Failure {
    fail!(ERR_ARG, "{code} is no error code, or not one that the program has added")
}

fn class_of(code: c_int) -> Result<c_int> {
    predefined(code).map_or_else(|| with_added(code, |added| added.0), |_| Ok(code))
}

/// The text of any code.
pub fn text_of(code: c_int) -> Result<Vec<u8>> {
    let Some((name, meaning)) = predefined(code) else {
        return with_added(code, |added| added.1.clone());
    };
    let latest = LATEST.try_with(|latest| latest.borrow().clone()).ok();
    let detail = latest.filter(|latest| latest.0 == code).unwrap_or_default().1;
    Ok(format!("{name}: {meaning}{detail}").into_bytes())
}

pub fn error_class(code: c_int, class: &Cell<c_int>) -> Result {
    class.set(class_of(code)?);
    Ok(())
}

pub fn error_string(code: c_int, string: Array<u8>, length: &Cell<c_int>) -> Result {
    length.set(string.write_text(&text_of(code)?, abi::MAX_ERROR_STRING)?);
    Ok(())
}

/// A new code of `class`, or else a new class.
fn add(class: Option<c_int>) -> c_int {
    let mut added = lock(&ADDED);
    let code = LAST_USED_CODE.fetch_add(1, Relaxed) + 1;
    added.push((class.unwrap_or(code), Vec::new()));
    code
}

pub fn add_error_class(class: &Cell<c_int>) -> Result {
    class.set(add(None));
    Ok(())
}

pub fn add_error_code(class: c_int, code: &Cell<c_int>) -> Result {
    ensure!(class_of(class)? == class, ERR_ARG, "{class} is an error code, but not a class");
    code.set(add(Some(class)));
    Ok(())
}

pub fn add_error_string(code: c_int, string: &[u8]) -> Result {
    with_added(code, |added| added.1 = string.to_vec())
}
