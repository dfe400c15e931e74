//! macOS and Windows. They give buttons only to an installed application, so a notification here
//! has none and cannot be taken back.

use std::{future, io};

use super::Press;
#[cfg(target_os = "macos")]
use super::script_editor::post;
use crate::domain::notice::Notice;

#[derive(Default)]
pub struct Desktop {}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shown;

impl Desktop {
    /// Also says whether it has buttons.
    pub async fn show(
        &mut self,
        notice: &Notice,
        replaced: Option<&Shown>,
    ) -> io::Result<(Shown, bool)> {
        // One that cannot be replaced is not repeated for each call of a burst.
        if replaced.is_none() {
            post(notice.title.clone(), notice.body.clone()).await?;
        }
        Ok((Shown, false))
    }

    pub async fn close(&mut self, _: &Shown) -> io::Result<()> {
        Ok(())
    }

    pub async fn next_press(&mut self) -> (Shown, Press) {
        future::pending().await
    }
}

#[cfg(windows)]
async fn post(title: String, body: String) -> io::Result<()> {
    use tauri_winrt_notification::Toast;
    let show = move || Toast::new(Toast::POWERSHELL_APP_ID).title(&title).text1(&body).show();
    tokio::task::spawn_blocking(move || show().map_err(|cause| io::Error::other(cause.to_string())))
        .await?
}
