//! The cell's side of the [door](meitner_wire::door). It says which function is asking, and the console does the rest.

mod grants;
mod parent;

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use grants::{Grants, for_instance};
use http::header::{AUTHORIZATION, HOST};
use http::{Request, Response};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use meitner_tasks::Backoff;
use meitner_wire::AgentConfig;
use meitner_wire::door::{Access, CALL_PATH, Code, FUNCTION, MAX_REQUESTS, PATH, Refusal, SIDECAR_PORT, TOPICS_PATH};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};

use crate::ConsoleClient;
use crate::event::{Event, Events};

const MAX_CONNECTIONS: usize = 4096;
/// A call holds its place until the sibling has answered, and the sibling may need one too.
const CALLS_AT_ONCE: usize = MAX_REQUESTS as usize / 2;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

struct Door {
    grants: Grants,
    console: ConsoleClient,
    cell_token: String,
    events: Events,
    calls: Semaphore,
}

/// `None` where there is no function, or none that can be told from another.
pub async fn open(config: &AgentConfig, console: ConsoleClient, events: Events) -> io::Result<Option<Grants>> {
    let port = match &config.sidecar {
        Some(sidecar) if !sidecar.is_shared => SIDECAR_PORT,
        // A cell may be on its host's network, with other cells.
        None if config.separation.is_some() => 0,
        _ => return Ok(None),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let grants = Grants::new(listener.local_addr()?.port());
    let cell_token = config.identity.package_token.clone();
    let door = Door { grants: grants.clone(), console, cell_token, events, calls: Semaphore::new(CALLS_AT_ONCE) };
    meitner_tasks::spawn_essential("door", accept(listener, door.into()));
    Ok(Some(grants))
}

async fn accept(listener: TcpListener, door: Arc<Door>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            backoff.wait().await;
            continue;
        };
        backoff.reset();
        let _ = stream.set_nodelay(true);
        let door = door.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| door.answer(request));
            let mut builder = http1::Builder::new();
            let _ = builder
                .auto_date_header(false)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service)
                .await;
            drop(place);
        });
    }
}

impl Door {
    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Either<Incoming, Full<Bytes>>>, Infallible> {
        Ok(match self.pass_on(request).await {
            Ok(answer) => answer.map(Either::Left),
            Err(refusal) => refusal.into_response().map(Either::Right),
        })
    }

    async fn pass_on(&self, mut request: Request<Incoming>) -> Result<Response<Incoming>, Refusal> {
        let authorization = request.headers_mut().remove(AUTHORIZATION);
        let token = authorization.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
        let found = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let Some((grant, instance)) = found.and_then(|(_, token)| self.grants.find(token.trim())) else {
            return Err(Code::Unauthorized.because("send Authorization: Bearer, with the value of MEITNER_LOCAL_TOKEN"));
        };
        let path = request.uri().path();
        // The same connection also leads to what only the agent may ask for.
        if !path.starts_with(PATH) {
            return Err(Code::NotFound.because(format!("no such path; all start with {PATH}")));
        }
        let leads_to_calls = path.starts_with(CALL_PATH) || path.starts_with(TOPICS_PATH);
        if grant.access == Access::Nothing || grant.access == Access::Keys && leads_to_calls {
            let rule =
                "a function that is fresh and has no network calls no other, and has keys only with the setting state";
            return Err(Code::Forbidden.because(rule));
        }

        let mut _place = None;
        if leads_to_calls {
            let busy = |_| Code::TooManyRequests.because(format!("the cell is making {CALLS_AT_ONCE} calls already"));
            _place = Some(self.calls.try_acquire().map_err(busy)?);
            let (answer, running) = oneshot::channel();
            let _ = self.events.send(Event::WhichCalls { pool: grant.pool, instance, answer });
            parent::inherit(request.headers_mut(), &running.await.unwrap_or_default());
        }
        request.headers_mut().remove(HOST);
        request.headers_mut().insert(FUNCTION, grant.function.clone());
        self.console.pass_on(request, &self.cell_token).await.map_err(|error| {
            if self.console.is_lost() {
                let _ = self.events.send(Event::Retire);
            }
            Code::Unavailable.because(format!("the cell cannot reach the console: {error}"))
        })
    }
}
