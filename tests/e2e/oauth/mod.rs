#[cfg(feature = "_components")]
mod accounts;
mod consents;
mod discovery;
mod exports;
mod fetch;
#[cfg(feature = "_components")]
mod namesakes;
#[cfg(feature = "_components")]
mod odata;
mod providers;
#[cfg(feature = "_components")]
mod refresh;
mod replies;
mod secrecy;
