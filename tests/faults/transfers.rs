//! Fault-injection scenarios for uploads, downloads and copies between devices.

use gpu_rt::Window;

use super::rig::{KIB, Outcome, Rig, Stop, numbers, twice};
use super::scenarios;

scenarios! {
    small_transfers,
    transfers_in_pieces,
    transfers_left_to_the_vendor,
    staged_transfers,
    a_download_through_a_large_ring,
    fills,
    windows,
    peer_copies,
}

/// Alternates between two streams, so that the upload and the download must each wait for the other
/// stream.
fn round_trip(rig: &Rig, len: usize) -> Outcome {
    let ([a, b], values) = (rig.streams()?, numbers(len, 1));
    let mut buffer = twice!(rig, a.zeroed(len));
    twice!(rig, b.copy(&values, &mut buffer));
    assert!(twice!(rig, a.download(&buffer)) == values);
    Ok(())
}

fn small_transfers(rig: &Rig) -> Outcome {
    round_trip(rig, 100)
}

fn transfers_in_pieces(rig: &Rig) -> Outcome {
    round_trip(rig, 70 * KIB)
}

fn transfers_left_to_the_vendor(rig: &Rig) -> Outcome {
    round_trip(rig, 257 * KIB)
}

fn staged_transfers(rig: &Rig) -> Outcome {
    // The rows have gaps, so gpu-rt stages both directions itself.
    let ([a, b], size) = (rig.streams()?, (4 * KIB + 1, 65));
    let (stale, values) = (numbers(size.0 * size.1, 1), numbers(size.0 * size.1, 2));
    let mut buffer = twice!(rig, a.zeroed_pitched(size));
    // Copies that a failed transfer left queued must not overwrite the next transfer's data.
    if let Err(error) = b.copy(&stale, &mut buffer) {
        rig.errors.borrow_mut().push(error);
    }
    twice!(rig, b.copy(&values, &mut buffer));
    assert!(twice!(rig, a.download(&buffer)) == values);
    Ok(())
}

fn a_download_through_a_large_ring(rig: &Rig) -> Outcome {
    let ([a, b], expected) = (rig.streams()?, vec![7_u8; 4097 * KIB]);
    let mut buffer = twice!(rig, a.zeroed(expected.len()));
    twice!(rig, a.fill(&mut buffer, 7_u8));
    assert!(twice!(rig, b.download(&buffer)) == expected);
    Ok(())
}

fn fills(rig: &Rig) -> Outcome {
    let [a, b] = rig.streams()?;
    let mut buffer = twice!(rig, a.zeroed::<u32>(9000));
    twice!(rig, b.fill(buffer.cast_mut::<[u32; 3]>()?, [1, 2, 3]));
    twice!(rig, a.fill(buffer.slice_mut(..1)?, 0x0102_0304));
    twice!(rig, b.fill(buffer.slice_mut(1..3)?, 0x0506_0506));
    let mut expected = [1, 2, 3].repeat(3000);
    expected[..3].copy_from_slice(&[0x0102_0304, 0x0506_0506, 0x0506_0506]);
    assert!(twice!(rig, a.download(&buffer)) == expected);
    Ok(())
}

fn windows(rig: &Rig) -> Outcome {
    let ([a, b], values) = (rig.streams()?, [1_u32, 2, 3, 4, 5, 6]);
    let mut buffer = twice!(rig, a.zeroed_pitched((3, 2)));
    twice!(
        rig,
        b.copy(Window::from_slice(&values, (3, 2))?, &mut buffer)
    );
    twice!(rig, a.fill(buffer.window_mut((1, 0), (1, 2))?, 9));
    assert_eq!(twice!(rig, b.download(&buffer)), [1, 9, 3, 4, 9, 6]);
    Ok(())
}

fn peer_copies(rig: &Rig) -> Outcome {
    let peer = rig.peer.as_ref();
    let peer = peer.ok_or(Stop::Skipped("the backend has one device".into()))?;
    let (near, far) = (twice!(rig, rig.device.stream()), twice!(rig, peer.stream()));
    let (pool, values) = (twice!(rig, peer.memory_pool()), numbers(100, 1));
    // On HIP, gpu-rt copies to another device's pool memory through a temporary buffer, so use a
    // pool to reach that path.
    let mut there = twice!(rig, far.zeroed_in(&pool, 100));
    let mut here = twice!(rig, near.upload(&values));
    twice!(rig, near.copy(&here, &mut there));
    twice!(rig, near.fill(&mut here, 0));
    assert!(twice!(rig, far.download(&there)) == values);
    Ok(())
}
