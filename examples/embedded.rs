//! A program that is the daemon, with a server of its own inside. While it runs, try
//! `gatepost call clock/now` with the same `GATEPOST_HOME`.

use std::{io, time::UNIX_EPOCH};

use gatepost_daemon::{
    Builder,
    proto::{Places, Result},
    rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, model::*, service::RequestContext},
};

struct Clock;

impl ServerHandler for Clock {
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let no_arguments = JsonObject::from_iter([("type".to_owned(), "object".into())]);
        Ok(ListToolsResult::with_all_items(vec![Tool::new("now", "Tells the time.", no_arguments)]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Ok(CallToolResult::success(vec![ContentBlock::text(format!("{seconds} s since 1970"))])
            .into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let start_clock = async || {
        let (near, far) = tokio::io::duplex(4096);
        tokio::spawn(async { Clock.serve(far).await.ok()?.waiting().await.ok() });
        io::Result::Ok(near)
    };
    let daemon =
        Builder::new(Places::from_env()?).server("clock".parse()?, start_clock).start().await?;
    println!("Running until gatepost daemon stop.");
    daemon.stop_requested().await;
    daemon.shut_down().await;
    Ok(())
}
