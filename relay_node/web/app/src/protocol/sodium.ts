// The part of libsodium that noise-handshake calls, on the smaller and faster @noble libraries.
// The bundler puts this file in the place of `sodium-universal`. None of it needs a secure context.
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { x25519 } from "@noble/curves/ed25519.js";
import { blake2b } from "@noble/hashes/blake2.js";
import { concatBytes } from "@noble/hashes/utils.js";

type Bytes = Uint8Array;

export const crypto_kx_SEEDBYTES = 32;
export const crypto_scalarmult_BYTES = 32;
export const crypto_scalarmult_SCALARBYTES = 32;
export const crypto_aead_chacha20poly1305_ietf_NPUBBYTES = 12;
export const crypto_aead_chacha20poly1305_ietf_ABYTES = 16;

export function sodium_memzero(bytes: Bytes): void {
  bytes.fill(0);
}

export function crypto_kx_keypair(publicKey: Bytes, secretKey: Bytes): void {
  secretKey.set(x25519.utils.randomSecretKey());
  crypto_scalarmult_base(publicKey, secretKey);
}

export function crypto_scalarmult_base(out: Bytes, secretKey: Bytes): void {
  out.set(x25519.getPublicKey(secretKey));
}

export function crypto_scalarmult(out: Bytes, secretKey: Bytes, publicKey: Bytes): void {
  out.set(x25519.getSharedSecret(secretKey, publicKey));
}

export function crypto_generichash(out: Bytes, input: Bytes): void {
  out.set(blake2b(input, { dkLen: out.length }));
}

export function crypto_generichash_batch(out: Bytes, inputs: Bytes[]): void {
  crypto_generichash(out, concatBytes(...inputs));
}

export function crypto_aead_chacha20poly1305_ietf_encrypt(
  out: Bytes,
  plain: Bytes,
  associated: Bytes,
  _unused: null,
  nonce: Bytes,
  key: Bytes,
): void {
  out.set(chacha20poly1305(key, nonce, associated).encrypt(plain));
}

export function crypto_aead_chacha20poly1305_ietf_decrypt(
  out: Bytes,
  _unused: null,
  sealed: Bytes,
  associated: Bytes,
  nonce: Bytes,
  key: Bytes,
): void {
  out.set(chacha20poly1305(key, nonce, associated).decrypt(sealed));
}
