//! Handles and statuses as Fortran has them, which is as C has them.

use crate::abi::{self, MPI_File, MPI_Fint, Status};
use crate::arguments::{Array, Statuses};
use crate::failure::Result;
use crate::handles::Handle;

macro_rules! conversions {
    ($($type:ident $c2f:ident $f2c:ident;)*) => {$(
        pub fn $c2f(handle: abi::$type) -> MPI_Fint {
            handle.0
        }

        pub fn $f2c(handle: MPI_Fint) -> abi::$type {
            Handle::new(handle)
        }
    )*};
}

conversions! {
    MPI_Comm comm_c2f comm_f2c;
    MPI_Datatype type_c2f type_f2c;
    MPI_Errhandler errhandler_c2f errhandler_f2c;
    MPI_Group group_c2f group_f2c;
    MPI_Info info_c2f info_f2c;
    MPI_Message message_c2f message_f2c;
    MPI_Op op_c2f op_f2c;
    MPI_Request request_c2f request_f2c;
    MPI_Win win_c2f win_f2c;
}

/// The only file is `MPI_FILE_NULL`.
pub fn file_c2f(_: MPI_File) -> MPI_Fint {
    0
}

pub fn file_f2c(_: MPI_Fint) -> MPI_File {
    std::ptr::null_mut()
}

type Words = [MPI_Fint; abi::F_STATUS_SIZE as usize];

pub fn status_c2f(status: Status, words: Array<MPI_Fint>) -> Result {
    words.write(bytemuck::cast::<_, Words>(status))
}

pub fn status_f2c(words: Array<MPI_Fint>, status: Statuses) -> Result {
    let words = words.read(abi::F_STATUS_SIZE as usize)?;
    status.set_whole(0, bytemuck::cast_slice(&words)[0]);
    Ok(())
}
