use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use meitner_api::ErrorCode;
use meitner_cli::dev::State;
use meitner_cli::output;
use meitner_router::{Delivery, HttpError, Router};
use tokio::sync::watch;

/// The port of `meitner dev`. It passes on every method and path to one function, with no token, and tells the caller
/// all that went wrong.
#[derive(Clone)]
pub struct DevPort {
    pub router: Arc<Router>,
    pub namespace: String,
    pub function: String,
    pub state: watch::Receiver<State>,
}

impl DevPort {
    /// Also prints a line for the request.
    pub async fn serve(self, request: Request) -> Response {
        let started = Instant::now();
        let asked = format!("{} {}", request.method(), request.uri());
        let answer = self.call(request).await;
        let cause = match &answer {
            Ok(_) => String::new(),
            Err(error) => format!(": {}", error.message.lines().next().unwrap_or_default()),
        };
        let response = answer.into_response();
        let millis = started.elapsed().as_millis();
        output::done(format_args!("{asked} {} {millis} ms{cause}", response.status().as_u16()));
        response
    }

    async fn call(mut self, request: Request) -> Result<Response, HttpError> {
        let state = self.state.wait_for(|state| *state != State::Loading).await.map(|state| state.clone());
        if let Ok(State::Broken(why)) = state {
            return Err(HttpError::new(ErrorCode::BadGateway, why));
        }
        let target = self.router.table.target(&self.namespace, &self.function);
        let target = target.ok_or_else(|| HttpError::unavailable("it is stopping"))?;
        let path = request.uri().path().to_owned();
        let delivery = Delivery { target: &target, route: "/".into(), path: &path, pin: None };
        Ok(self.router.call(delivery, request).await?)
    }
}
