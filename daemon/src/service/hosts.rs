//! What an agent's host may do about its own session: tighten it, ask about its own tools, and
//! pass on its person's answers.

use gatepost_proto::{Decider, Error, ErrorCode, HostCall, Name, Result, Tighten, text};

use super::{Services, sessions::Session};
use crate::domain::{
    call::{Call, HOST_IDENTITY, call_params},
    inbox::Answer,
};

impl Services {
    pub fn tighten(&self, session: &Session, by: Tighten) {
        self.gate.tighten(&session.id, &session.tighten(by));
        drop(self.follow_policy());
    }

    /// The host runs the tool itself, if this succeeds.
    pub async fn check_host_call(&self, session: &Session, call: HostCall) -> Result<()> {
        let (class, definition) = session.host_tools.get(&call.tool).cloned().ok_or_else(|| {
            let message =
                format!("this session declared no tool named {}", text::excerpt(&call.tool, 128));
            Error::new(
                ErrorCode::NotFound,
                message,
                "declare it in host_tools when you open the session",
            )
        })?;
        let params = call_params(&call.tool, call.arguments)?;
        let call =
            Call::new(session.caller(), Name::host(), *HOST_IDENTITY, call.tool, class, params);
        self.admit(session).await;
        self.gate
            .clear_plain(Call { definition: Some(definition), ..call })
            .await?
            .finish("left_to_host");
        Ok(())
    }

    pub fn forward_answer(&self, session: &Session, approval: &str, answer: Answer) -> Result<()> {
        let profile = &session.profile;
        if !self.config.get().profile(profile)?.forward {
            let message = format!("profile {profile} may not forward approvals");
            return Err(Error::new(
                ErrorCode::Forbidden,
                message,
                "ask the user to answer in gatepost watch",
            ));
        }
        if self.gate.pending(|open| open.id == approval && *open.session == *session.id).is_empty()
        {
            let message = "no such approval of this session is waiting";
            return Err(Error::new(
                ErrorCode::NotFound,
                message,
                "it may have been answered elsewhere",
            ));
        }
        self.gate.answer(approval, answer, Decider::Forwarded)
    }
}
