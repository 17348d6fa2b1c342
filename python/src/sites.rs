//! Where in its own source a Python program has made a call.

use std::cell::Cell;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use pyo3::prelude::*;
use pyo3::{ffi, intern};
use rustc_hash::FxHashMap;
use superstep_runtime::raw::Site;

/// Sites are kept for good, and a program may compile code without end.
const MOST_SITES: usize = 1 << 16;
/// Calls from these packages are made for the program, whose own line is further out.
const LIBRARIES: [&str; 2] = ["superstep.", "torch."];

thread_local! {
    pub static CURRENT: Cell<Option<Site>> = const { Cell::new(None) };
}

/// By the address of a code object and the offset of an instruction, since finding a line takes time
/// for each line before it. The code is held, so that its address is not used again.
type Sites = FxHashMap<(usize, isize), (Py<PyAny>, Option<Site>)>;

static SITES: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);

/// Has this thread's next calls into the runtime named after the program's current line.
#[inline]
pub fn note_caller(py: Python<'_>) {
    CURRENT.set(caller(py).ok().flatten());
}

fn caller(py: Python<'_>) -> PyResult<Option<Site>> {
    // SAFETY: this thread is attached, and the frame is borrowed or null.
    let mut next = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
    while let Some(frame) = next {
        // SAFETY: it is a frame, whose code is a new reference and never null.
        let code = unsafe {
            Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame.as_ptr().cast()).cast())
        };
        let key = (code.as_ptr().addr(), frame.getattr(intern!(py, "f_lasti"))?.extract()?);
        let (known, count) = {
            let sites = crate::lock(&SITES);
            (sites.get(&key).map(|&(_, site)| site), sites.len())
        };
        let site = match known {
            Some(site) => site,
            None if count >= MOST_SITES => return Ok(None),
            None => {
                let site = describe(&frame, &code)?;
                crate::lock(&SITES).entry(key).or_insert((code.unbind(), site)).1
            }
        };
        if site.is_some() {
            return Ok(site);
        }
        next = Some(frame.getattr(intern!(py, "f_back"))?).filter(|outer| !outer.is_none());
    }
    Ok(None)
}

/// `None` within a library.
#[cold]
fn describe(frame: &Bound<'_, PyAny>, code: &Bound<'_, PyAny>) -> PyResult<Option<Site>> {
    let module = frame.getattr("f_globals")?.call_method1("get", ("__name__",))?.to_string();
    if LIBRARIES.iter().any(|library| module.starts_with(library)) {
        return Ok(None);
    }
    let (file, line) = (code.getattr("co_filename")?.to_string(), frame.getattr("f_lineno")?);
    let here = std::env::current_dir().unwrap_or_default();
    let file = Path::new(&file).strip_prefix(here).unwrap_or(file.as_ref()).display();
    Ok(Some(Box::leak(Box::new(format!("{file}:{line}")))))
}
