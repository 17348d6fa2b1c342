//! What the promised release offers must stay. `.ci/compatibility` names that release, and also
//! builds its own programs against today's library.
//!
//! These files describe the release, so they change only when another one is promised. `functions`
//! and `types` pass by compiling.

mod flags;
#[allow(dead_code, reason = "it is only compiled")]
mod functions;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, unused_imports, reason = "it is only compiled")]
mod types;
mod variables;
