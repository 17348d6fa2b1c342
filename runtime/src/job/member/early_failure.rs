//! Failing a job without having joined it. All ranks often fail alike, and the launcher prints one.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio_util::codec::Framed;

use super::control_thread::connect_to_agent;
use super::environment::{ControlAddress, Launch};
use crate::job::codec::Codec;
use crate::job::protocol::{CoordinatorMessage, FromRank, RankMessage, ToRank};
use crate::transport::tcp::handshake::Identity;
use crate::{Error, sys};

/// How long the launcher has to answer, before the rank prints the error itself.
const PATIENCE: Duration = Duration::from_secs(5);

/// Says whether a launcher has failed the job, with this error or an earlier one.
pub(super) fn report_to_launcher(error: &Error, status: u8) -> bool {
    let Ok(Some(Launch { rank, secret, control: ControlAddress::Agent(address), .. })) =
        Launch::read()
    else {
        return false;
    };
    let exchange = async {
        let connection = connect_to_agent(Identity::new(&secret, rank), address).await.ok()?;
        let mut messages = Framed::new(connection.stream, Codec::default());
        messages.send(FromRank(RankMessage::Failed { error: error.clone(), status })).await.ok()?;
        while !matches!(messages.next().await?.ok()?, ToRank(CoordinatorMessage::Fail(_))) {}
        Some(())
    };
    let answer = async { tokio::time::timeout(PATIENCE, exchange).await.ok().flatten() };
    sys::tokio_runtime().ok().and_then(|tokio| tokio.block_on(answer)).is_some()
}
