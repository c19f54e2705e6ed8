//! `meitner backup`.

use std::path::PathBuf;

use clap::Args;
use meitner_cli::output;

#[derive(Args)]
#[group(id = "backup")]
pub struct Options {
    /// The folder to make
    folder: PathBuf,
    /// The server's data folder [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let source = meitner_data_folder::locate(options.data_dir)?;
    let target = std::path::absolute(options.folder)?;
    meitner_data_folder::back_up(&source, &target)?;
    let advice = format!("To restore it, give a copy of {} to a server as its --data-dir", target.display());
    output::note(format_args!("Saved {}. {advice}", source.display()));
    Ok(())
}
