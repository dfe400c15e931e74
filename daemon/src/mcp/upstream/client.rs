//! rmcp's `ClientHandler`, which takes a server's request to whoever can answer it.

use std::sync::Arc;

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{ClientConfig, CustomRequest, CustomResult, RequestId},
    service::RequestContext,
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::oneshot;

use super::{
    Aside,
    switchboard::{ASK, Switchboard},
};
use crate::{
    domain::message::{INVALID_REQUEST, METHOD_NOT_FOUND, Reply},
    mcp::seam,
};

const UNPLACED: &str = "Gatepost shares this server and cannot tell which agent this request is \
    for. Set share = \"session\" for it in Gatepost's config to give each agent its own.";

pub(super) struct Client {
    pub board: Arc<Switchboard>,
    pub info: ClientConfig,
}

/// A server's request, as the switchboard wrapped it.
#[derive(Deserialize)]
struct Ask {
    method: String,
    params: String,
    call: Option<RequestId>,
    /// What is wrong with a request that had to be dropped.
    fault: Option<String>,
}

impl Client {
    async fn answer(&self, ask: Ask) -> Reply {
        let Ask { method, params, call, fault } = ask;
        if let Some(fault) = fault {
            return Reply::error(INVALID_REQUEST, &format!("The message {fault}."));
        }
        if !["roots/list", "sampling/createMessage", "elicitation/create"]
            .contains(&method.as_str())
        {
            return Reply::error(METHOD_NOT_FOUND, "Method not found");
        }
        let params = RawValue::from_string(params).unwrap_or_default();
        let Some(asides) =
            call.filter(|_| method != "roots/list").and_then(|call| self.board.asides_of(&call))
        else {
            return self.board.observer.ask_owner(&method, &params).await.unwrap_or_else(|| {
                self.board.observer.noise(&format!("refused {method}: {UNPLACED}"));
                Reply::error(INVALID_REQUEST, UNPLACED)
            });
        };
        let (answer, answered) = oneshot::channel();
        asides.send(Aside::Ask { method, params, answer });
        answered.await.unwrap_or_else(|_| {
            Reply::error(INVALID_REQUEST, "The call that this request belongs to has ended.")
        })
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        self.info.clone()
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        let ask = request
            .params
            .filter(|_| request.method == ASK)
            .and_then(|params| serde_json::from_value(params).ok());
        let ask = ask.ok_or_else(|| {
            ErrorData::invalid_request("not a request that Gatepost relays", None)
        })?;
        match context.ct.run_until_cancelled(self.answer(ask)).await {
            Some(Reply::Result(result)) => {
                Ok(CustomResult(Value::from_iter([("_meta", seam::seal(result).0)])))
            }
            Some(Reply::Error(error)) => Err(seam::seal_error(error)),
            None => Err(ErrorData::internal_error("cancelled", None)),
        }
    }
}
