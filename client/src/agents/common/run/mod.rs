//! What the module of an agent needs in order to say how it runs under `gatepost run`.

mod commands;
mod copies;
mod invocation;
mod needs;
mod placeholders;
mod variables;

pub use copies::keep_only;
pub use needs::{
    CLOUD_SIGN_IN, Needs, SandboxNeeds, SignInPointers, main_checkout, own_sandbox_required,
    refusal,
};
pub use variables::{OwnVariables, is_on};
