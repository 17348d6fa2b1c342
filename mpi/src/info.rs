//! Info objects. No hint changes what the library does.

use std::cell::Cell;
use std::ffi::c_int;
use std::os::unix::ffi::OsStringExt;
use std::sync::{LazyLock, Mutex};

use superstep_c::job::lock;
use superstep_runtime::raw::control::launched;

use crate::abi::{self, MPI_Info};
use crate::arguments::{Address, Array, natural};
use crate::failure::{Result, ensure, fail};
use crate::handles::{Object, Ref, Shared, kind, table};

/// Keys and values, in the order in which the keys were first set.
#[derive(Default)]
pub struct Info(Mutex<Vec<(Vec<u8>, Vec<u8>)>>);

kind!(Info, INFO_NULL, "info", ERR_INFO);

impl Shared for Info {
    table!(Info);

    fn predefined(handle: MPI_Info) -> Option<&'static Object<Info>> {
        static ENVIRONMENT: LazyLock<Object<Info>> =
            LazyLock::new(|| Object::predefined(abi::INFO_ENV, Info::of_environment()));
        (handle == abi::INFO_ENV).then(|| &*ENVIRONMENT)
    }
}

impl Info {
    fn of_environment() -> Info {
        let mut words = std::env::args_os().map(OsStringExt::into_vec);
        let entries = [
            ("command", words.next()),
            ("argv", Some(Vec::from_iter(words).join(&b' ')).filter(|text| !text.is_empty())),
            ("maxprocs", launched().ok().map(|(_, size)| size.to_string().into_bytes())),
            ("wdir", std::env::current_dir().ok().map(|path| path.into_os_string().into_vec())),
        ];
        let entries = entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        Info(Mutex::new(entries.filter(|(_, value)| is_valid_value(value)).collect()))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        check_key(key)?;
        Ok(lock(&self.0).iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone()))
    }
}

/// Accepts any info, and `MPI_INFO_NULL`.
pub fn check_hints(info: MPI_Info) -> Result {
    if info == abi::INFO_NULL { Ok(()) } else { info.get().map(drop) }
}

fn check_key(key: &[u8]) -> Result {
    let (length, most) = (key.len(), abi::MAX_INFO_KEY as usize);
    ensure!(
        (1..=most).contains(&length),
        ERR_INFO_KEY,
        "the key has {length} bytes, and must have 1 to {most}"
    );
    Ok(())
}

fn is_valid_value(value: &[u8]) -> bool {
    value.len() <= abi::MAX_INFO_VAL as usize
}

pub fn info_create(info: &Cell<MPI_Info>) -> Result {
    info.set(Ref::new(Info::default())?.hand_out());
    Ok(())
}

pub fn info_create_env(_: c_int, _: Address, info: &Cell<MPI_Info>) -> Result {
    info_dup(abi::INFO_ENV, info)
}

pub fn info_dup(info: MPI_Info, copy: &Cell<MPI_Info>) -> Result {
    let entries = lock(&info.get()?.0).clone();
    copy.set(Ref::new(Info(Mutex::new(entries)))?.hand_out());
    Ok(())
}

pub fn info_free(info: &Cell<MPI_Info>) -> Result {
    info.get().release()?;
    info.set(abi::INFO_NULL);
    Ok(())
}

pub fn info_set(info: MPI_Info, key: &[u8], value: &[u8]) -> Result {
    let info = info.get()?;
    check_key(key)?;
    ensure!(
        is_valid_value(value),
        ERR_INFO_VALUE,
        "the value has more than {} bytes",
        abi::MAX_INFO_VAL
    );
    let mut entries = lock(&info.0);
    match entries.iter_mut().find(|entry| entry.0 == key) {
        Some(entry) => entry.1 = value.to_vec(),
        None => entries.push((key.to_vec(), value.to_vec())),
    }
    Ok(())
}

pub fn info_delete(info: MPI_Info, key: &[u8]) -> Result {
    let info = info.get()?;
    check_key(key)?;
    let mut entries = lock(&info.0);
    let missing = || fail!(ERR_INFO_NOKEY, "there is no key {:?}", String::from_utf8_lossy(key));
    let index = entries.iter().position(|entry| entry.0 == key).ok_or_else(missing)?;
    entries.remove(index);
    Ok(())
}

pub fn info_get(
    info: MPI_Info,
    key: &[u8],
    longest: c_int,
    value: Array<u8>,
    flag: &Cell<c_int>,
) -> Result {
    natural(longest, "valuelen", abi::ERR_ARG)?;
    info_get_string(info, key, &Cell::new(longest.saturating_add(1)), value, flag)
}

pub fn info_get_string(
    info: MPI_Info,
    key: &[u8],
    room: &Cell<c_int>,
    value: Array<u8>,
    flag: &Cell<c_int>,
) -> Result {
    natural(room.get(), "buflen", abi::ERR_ARG)?;
    let found = info.get()?.get(key)?;
    flag.set(found.is_some().into());
    if let Some(text) = found {
        value.write_text(&text, room.replace(text.len() as c_int + 1))?;
    }
    Ok(())
}

pub fn info_get_valuelen(
    info: MPI_Info,
    key: &[u8],
    length: &Cell<c_int>,
    flag: &Cell<c_int>,
) -> Result {
    let found = info.get()?.get(key)?;
    flag.set(found.is_some().into());
    if let Some(text) = found {
        length.set(text.len() as c_int);
    }
    Ok(())
}

pub fn info_get_nkeys(info: MPI_Info, count: &Cell<c_int>) -> Result {
    count.set(lock(&info.get()?.0).len() as c_int);
    Ok(())
}

pub fn info_get_nthkey(info: MPI_Info, n: c_int, key: Array<u8>) -> Result {
    let info = info.get()?;
    let entries = lock(&info.0);
    let missing = || fail!(ERR_ARG, "n is {n}, but there are {} keys", entries.len());
    let entry = entries.get(natural(n, "n", abi::ERR_ARG)?).ok_or_else(missing)?;
    key.write_text(&entry.0, abi::MAX_INFO_KEY + 1).map(drop)
}
