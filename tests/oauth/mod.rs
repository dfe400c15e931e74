mod consents;
mod discovery;
mod fetch;
mod refresh;
mod replies;
mod secrecy;
