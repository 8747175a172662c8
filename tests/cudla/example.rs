//! Runs the crate's example on files for the network that the mock cuDLA runs.

#[expect(dead_code, reason = "its `main` is not ours")]
#[path = "../../crates/cudla/examples/cudla_infer.rs"]
mod cudla_infer;

use bytemuck::cast_slice;

use crate::{Outcome, cases, network, rig};

cases! {
    it_accepts_only_the_right_outputs,
}

fn it_accepts_only_the_right_outputs() -> Outcome {
    let (folder, scores) = (tempfile::tempdir()?, rig::expected(3));
    let files =
        ["loadable", "image", "bias", "scores", "best"].map(|name| folder.path().join(name));
    std::fs::write(&files[0], network::loadable())?;
    std::fs::write(&files[1], cast_slice(&network::image(3)))?;
    std::fs::write(&files[2], cast_slice(&network::bias()))?;
    std::fs::write(&files[3], cast_slice(&scores))?;
    std::fs::write(&files[4], cast_slice(&network::best(&scores)))?;
    cudla_infer::infer(&files)?;

    let failure = |files| cudla_infer::infer(files).unwrap_err().to_string();
    assert!(failure(&files[..3]).contains("give 4 files"));
    std::fs::write(&files[4], [0; 48])?;
    assert!(failure(&files).contains("best differs"));
    std::fs::write(&files[1], [0; 5])?;
    assert!(failure(&files).contains("has 5 bytes, and image has 64"));
    Ok(())
}
