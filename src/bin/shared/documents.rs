//! `--completions` and `--man`: a command's description of itself.

use std::io::{self, Write};

use clap::{Args, Command, CommandFactory, Parser};
use clap_complete::Shell;
use clap_mangen::Man;

#[derive(Parser)]
#[command(next_help_heading = "Documents")]
struct Documents {
    /// Print a completion script for this shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<Shell>,

    /// Print the manual page, for `man -l -`
    #[arg(long, exclusive = true)]
    man: bool,
}

/// The command line of `T` with these two flags. If one of them comes first, this prints the document and exits.
pub fn command<T: CommandFactory>() -> Command {
    let mut command = Documents::augment_args(T::command());
    let first = std::env::args_os().nth(1).unwrap_or_default();
    if first != "--man" && !first.as_encoded_bytes().starts_with(b"--completions") {
        return command;
    }
    let (name, mut text) = (command.get_name().to_owned(), Vec::new());
    match Documents::parse().completions {
        Some(shell) => clap_complete::generate(shell, &mut command, name, &mut text),
        None => manual(command, &mut text).expect("a vector takes any number of bytes"),
    }
    std::process::exit(io::stdout().write_all(&text).is_err().into())
}

/// One page, with a section for each subcommand.
fn manual(command: Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone()).source(concat!("Superstep ", env!("CARGO_PKG_VERSION")));
    man.render_title(page)?;
    man.render_name_section(page)?;
    page.extend(sections(&command)?.bytes());
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        writeln!(page, ".SH \"{}\"", subcommand.get_name().to_uppercase())?;
        page.extend(sections(subcommand)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(())
}

fn sections(command: &Command) -> io::Result<String> {
    let (man, mut text) = (Man::new(command.clone()), Vec::new());
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    if let Some(notes) = command.get_after_help() {
        // `.nf` keeps troff from reflowing their columns.
        writeln!(text, ".SH NOTES\n.nf\n{}\n.fi", notes.to_string().replace('-', "\\-"))?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}
