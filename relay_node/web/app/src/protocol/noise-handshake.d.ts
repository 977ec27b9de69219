declare module "noise-handshake" {
  export default class Noise {
    constructor(pattern: "XK", initiator: boolean, keys: { publicKey: Uint8Array; secretKey: Uint8Array });
    readonly tx: Uint8Array;
    readonly rx: Uint8Array;
    initialise(prologue: Uint8Array, remoteKey: Uint8Array): void;
    send(payload?: Uint8Array): Uint8Array<ArrayBuffer>;
    recv(frame: Uint8Array): Uint8Array;
  }
}

declare module "noise-handshake/cipher" {
  export default class Cipher {
    constructor(key: Uint8Array);
    encrypt(plain: Uint8Array): Uint8Array<ArrayBuffer>;
    decrypt(sealed: Uint8Array): Uint8Array;
  }
}
