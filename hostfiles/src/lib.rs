//! Readers for host files, scheduler allocations and platform files: text in, values out.
//!
//! ```
//! use superstep_hostfiles::{HostList, Placing};
//!
//! let list = HostList::from_names("ash:2,elm")?;
//! let placement = list.place(&Placing { ranks: Some(4), ..Placing::default() }, "desk")?;
//! assert_eq!(placement.to_string(), "0 ash\n1 ash\n2 elm\n3 ash\n");
//! # Ok::<(), superstep_hostfiles::Error>(())
//! ```

mod error;
mod hosts;
pub mod platform;
mod text;

pub use error::{Error, Result};
pub use hosts::{
    CoreRange, Host, HostList, Local, MapBy, Placement, Placing, Scheduler, Variables,
};
