//! Reading requests and writing errors, so that every failure has the same shape.

use std::error::Error as _;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::response::{IntoResponse, Response};
use derive_more::{Deref, From};
use gatepost_proto::{Error, ErrorBody, ErrorCode, MAX_DOCUMENT_BYTES, VERSION, header, text};
use http::{HeaderValue, StatusCode, request::Parts};
use serde::de::DeserializeOwned;

use crate::domain::{ByteBudget, Full, profile_full};
use crate::runtime::offload;

#[derive(From)]
pub struct ApiError(Error);

pub type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub fn as_header(&self) -> Option<HeaderValue> {
        HeaderValue::from_bytes(&serde_json::to_vec(&self.0).ok()?).ok()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let version = [(header::VERSION, VERSION)];
        (status_of(self.0.code), version, Json(ErrorBody { error: self.0 })).into_response()
    }
}

pub fn status_of(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        InvalidRequest => StatusCode::BAD_REQUEST,
        SignInRequired | ConsentRequired => StatusCode::UNAUTHORIZED,
        Forbidden | Denied | Unattended | ApprovalExpired | InsufficientScope | ConsentRefused => {
            StatusCode::FORBIDDEN
        }
        NotFound => StatusCode::NOT_FOUND,
        AlreadyExists | InvalidConfig | ConsentNotNeeded | ConsentCancelled | ConsentTimedOut
        | DeviceCodeExpired | Cancelled | ApprovalPending => StatusCode::CONFLICT,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        LimitReached => StatusCode::TOO_MANY_REQUESTS,
        DaemonUnavailable | StoreUnavailable | StoreLocked | StoreKeyMissing => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        Internal => StatusCode::INTERNAL_SERVER_ERROR,
        // The rest are failures of a server, a provider or a setting.
        _ => StatusCode::FAILED_DEPENDENCY,
    }
}

/// On an agent socket, the request carries the budget that its profile shares.
pub async fn read_body(request: Request, limit: usize) -> ApiResult<Vec<u8>> {
    let shared = request.extensions().get::<ByteBudget>();
    let budget = shared.map_or_else(|| ByteBudget::new(limit), |shared| shared.part(limit));
    let refusal = |full: Full| match full {
        Full::Own => {
            let mib = limit >> 20;
            let message =
                format!("the request's body broke off, or is larger than the limit of {mib} MiB");
            error!(TooLarge, message, "send less at a time")
        }
        Full::Shared => profile_full(),
    };
    Ok(budget.gather(request.into_body().into_data_stream()).await.map_err(refusal)?)
}

/// A JSON body of any content type, since `curl -d` calls everything a form. None at all is `{}`.
pub struct Document<T, const LIMIT: usize = MAX_DOCUMENT_BYTES>(pub T);

impl<S: Sync, T: DeserializeOwned + Send + 'static, const LIMIT: usize> FromRequest<S>
    for Document<T, LIMIT>
{
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        let body = read_body(request, LIMIT).await?;
        let bytes = body.len();
        let read = |text: &[u8]| serde_json::from_slice(text).map_err(|it| malformed("body", it));
        let parse = move || match body.trim_ascii() {
            [] => read(b"{}"),
            body @ [b'{', ..] => read(body),
            _ => Err(malformed("body", "it is not a JSON object")),
        };
        offload(bytes, parse).await.map(Self)
    }
}

/// The parameters of a route's path.
#[derive(Deref)]
pub struct Segment<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segment<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|cause| malformed("path", cause))?.0))
    }
}

#[derive(Deref)]
pub struct Parameters<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        // The source names the parameter and its fault, without the framework's preamble.
        let plain = |it: QueryRejection| malformed("query", it.source().unwrap_or(&it));
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(plain)?.0))
    }
}

fn malformed(part: &str, cause: impl ToString) -> ApiError {
    let cause = text::excerpt(&cause.to_string(), 600);
    let message = format!("the request's {part} is not understood: {cause}");
    error!(InvalidRequest, message, "compare it with docs/openapi").into()
}

pub async fn no_such_route() -> ApiError {
    error!(NotFound, "this socket has no such route", "GET /v1/hello says what it offers").into()
}

pub async fn no_such_method() -> Response {
    let error = error!(
        InvalidRequest,
        "this route does not take that method", "the Allow header lists those that it takes"
    );
    (StatusCode::METHOD_NOT_ALLOWED, ApiError(error)).into_response()
}
