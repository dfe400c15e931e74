//! Changing the config, the profiles and the secrets, and bringing what runs into line with that.

mod config_editor;
mod profiles;
mod secrets;

pub use config_editor::ConfigEditor;
pub use profiles::Profiles;
pub use secrets::SecretEditor;
