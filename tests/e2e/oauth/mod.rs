#[cfg(feature = "_components")]
mod accounts;
mod consents;
mod discovery;
mod exports;
mod fetch;
mod namesakes;
#[cfg(feature = "_components")]
mod odata;
mod providers;
mod refresh;
mod refusals;
mod replies;
mod secrecy;
