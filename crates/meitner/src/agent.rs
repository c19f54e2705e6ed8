//! The binary as the agent of a cell.

use futures::stream;
use meitner_sandbox::keeper::Confined;
use meitner_wire::Stream;
use tokio::net::{UnixListener, UnixStream};

pub fn run_confined(Confined { config, listener, console }: Confined) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    console.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (listener, console) = (UnixListener::from_std(listener)?, UnixStream::from_std(console)?);
        let incoming = stream::poll_fn(move |context| {
            listener.poll_accept(context).map_ok(|(link, _)| Box::new(link) as Box<dyn Stream>).map(Some)
        });
        Ok(meitner_agent::serve(config, incoming, Box::new(console)).await?)
    })
}
