//! The command line of a program that runs on every rank.

#[path = "documents.rs"]
mod documents;

use std::process::ExitCode;

/// Parses the command line. Help and usage errors are printed by rank 0 alone.
pub fn parse<T: clap::Parser>() -> T {
    let matches = documents::command::<T>().try_get_matches();
    matches.and_then(|matches| T::from_arg_matches(&matches)).unwrap_or_else(|error| {
        // A failure of another rank could end the job before rank 0 has printed.
        if std::env::var("BSP_RANK").is_ok_and(|rank| rank != "0") {
            std::process::exit(0);
        }
        error.exit()
    })
}

/// Reports a mistake in the arguments that only the program can see, once for the job.
pub fn refuse(cause: impl std::fmt::Display) -> ExitCode {
    if std::env::var("BSP_RANK").is_ok_and(|rank| rank != "0") {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {cause}");
    ExitCode::from(2)
}
