//! The three messages by which rank 0 gives the id to a rank that has the token.
//!
//! | Message | From | Holds |
//! |---|---|---|
//! | Hello | Rank 0 | The job's tag, and a nonce |
//! | Request | The other rank | A nonce, its rank, and a MAC |
//! | Answer | Rank 0 | The encrypted id, and a MAC |
//!
//! Rank 0 speaks first, so that a rank sends nothing to an unrelated program on the port. Each MAC
//! covers both nonces, so a message cannot be replayed on another connection. The id is encrypted,
//! so a program that relays the messages does not learn it.

use std::io;

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256, Sha512};

use crate::id::{ID_BYTES, UniqueId};

const HASH_BYTES: usize = 32;
const NONCE_BYTES: usize = 16;
/// The size of a request before its MAC: the nonce and the rank.
const CLAIM_BYTES: usize = NONCE_BYTES + size_of::<u64>();

/// A hash that identifies a job. It is not secret.
pub(super) type Tag = [u8; HASH_BYTES];
pub(super) type Hello = [u8; HASH_BYTES + NONCE_BYTES];
pub(super) type Request = [u8; CLAIM_BYTES + HASH_BYTES];
pub(super) type Answer = [u8; ID_BYTES + HASH_BYTES];

/// The answer to a request whose MAC is wrong.
pub(super) const REFUSAL: Answer = [0; ID_BYTES + HASH_BYTES];

pub(super) fn tag(job: &str, size: usize) -> Tag {
    Sha256::digest(format!("gpu-rt-nccl 2 {job:?} {size}")).into()
}

pub(super) fn hello(tag: &Tag) -> io::Result<Hello> {
    let mut hello = [0; size_of::<Hello>()];
    hello[..HASH_BYTES].copy_from_slice(tag);
    getrandom::fill(&mut hello[HASH_BYTES..])?;
    Ok(hello)
}

pub(super) fn request(token: &[u8], hello: &Hello, rank: usize) -> io::Result<Request> {
    let mut request = [0; size_of::<Request>()];
    getrandom::fill(&mut request[..NONCE_BYTES])?;
    request[NONCE_BYTES..CLAIM_BYTES].copy_from_slice(&(rank as u64).to_le_bytes());
    let proof = Session::new(token, hello, &request).mac(b"rank", &[]);
    request[CLAIM_BYTES..].copy_from_slice(&proof.finalize().into_bytes());
    Ok(request)
}

/// Verifies a request, and returns its rank and the answer to send. Returns `None` if the sender
/// has a different token.
pub(super) fn answer(
    token: &[u8],
    hello: &Hello,
    request: &Request,
    id: &UniqueId,
) -> Option<(usize, Answer)> {
    let session = Session::new(token, hello, request);
    let (claim, proof) = request.split_at(CLAIM_BYTES);
    session.mac(b"rank", &[]).verify_slice(proof).ok()?;
    let rank = u64::from_le_bytes(*claim.last_chunk()?).try_into().ok()?;

    let (mut answer, sealed) = (REFUSAL, session.toggle_encryption(id.0));
    answer[..ID_BYTES].copy_from_slice(&sealed);
    answer[ID_BYTES..].copy_from_slice(&session.mac(b"seal", &sealed).finalize().into_bytes());
    Some((rank, answer))
}

/// Verifies an answer, and decrypts the id. Returns `None` if rank 0 has a different token.
pub(super) fn read_answer(
    token: &[u8],
    hello: &Hello,
    request: &Request,
    answer: &Answer,
) -> Option<UniqueId> {
    let session = Session::new(token, hello, request);
    let (sealed, proof) = answer.split_first_chunk()?;
    session.mac(b"seal", sealed).verify_slice(proof).ok()?;
    Some(UniqueId(session.toggle_encryption(*sealed)))
}

/// An HMAC that is keyed by the token, and already covers one connection's tag, nonces and rank.
struct Session(Hmac<Sha256>);

impl Session {
    fn new(token: &[u8], hello: &Hello, request: &Request) -> Self {
        // A token may have any length. Its SHA-512 digest has exactly the length of an HMAC-SHA256
        // key.
        let mac = Hmac::<Sha256>::new(&Sha512::digest(token));
        Self(
            mac.chain_update(hello)
                .chain_update(&request[..CLAIM_BYTES]),
        )
    }

    fn mac(&self, purpose: &[u8; 4], data: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(purpose).chain_update(data)
    }

    /// Encrypts or decrypts an id. The key stream is the MAC in counter mode.
    fn toggle_encryption(&self, mut id: [u8; ID_BYTES]) -> [u8; ID_BYTES] {
        let stream = (0..).flat_map(|block| self.mac(b"mask", &[block]).finalize().into_bytes());
        id.iter_mut()
            .zip(stream)
            .for_each(|(byte, mask)| *byte ^= mask);
        id
    }
}
