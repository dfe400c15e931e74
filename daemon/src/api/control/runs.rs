//! The commands that `gatepost run` starts.

use axum::{Json, extract::State, response::NoContent};
use gatepost_proto::{
    Exposure, Name, NewRun, Run, RunApis, RunCertificate, RunPlace, RunReport, RunsInProgress,
};

use super::Owner;
use crate::api::replies::Created;
use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};

pub async fn apis(services: Daemon, body: Document<RunPlace>) -> ApiResult<Json<RunApis>> {
    Ok(Json(services.runs.apis(&body.0).await?))
}

pub async fn open_runs(services: Daemon) -> Json<RunsInProgress> {
    Json(services.runs.in_progress())
}

pub async fn begin_run(owner: State<Owner>, body: Document<NewRun>) -> ApiResult<Created<Run>> {
    let (run, plan) = owner.services.runs.begin(body.0).await?;
    let network = run.network(owner.services.gate.clone());
    let mut loopback_ports = network.loopback_ports().await;
    let mut granted_ports = network.granted_ports();
    for port in run.loopback_api_ports() {
        // Each of the loopback ports is a range, from its first port to its last.
        if !loopback_ports.contains(&[port, port]) {
            loopback_ports.push([port, port]);
        }
        if !granted_ports.contains(&port) {
            granted_ports.push(port);
        }
    }
    owner.open_run(&run, network)?;
    Ok(Created(Run { loopback_ports, granted_ports, ..plan }))
}

pub async fn await_exposure(services: Daemon, id: Segment<Name>) -> ApiResult<Json<Exposure>> {
    Ok(Json(services.runs.exposure(&id).await?))
}

pub async fn restore_certificate(
    services: Daemon,
    id: Segment<Name>,
    body: Document<RunCertificate>,
) -> ApiResult<NoContent> {
    done(services.runs.restore_certificate(&id, &body.0))
}

pub async fn finish_run(services: Daemon, id: Segment<Name>) -> ApiResult<Json<RunReport>> {
    Ok(Json(services.runs.finish(&id).await?))
}
