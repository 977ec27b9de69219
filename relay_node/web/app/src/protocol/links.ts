export interface Address {
  /** The relay's http or https address, with no closing slash. */
  relay: string;
  /** The node's public key, in base64url. */
  key: string;
}

export interface PairingLink extends Address {
  token: string;
}

// The key's last character holds four bits, so only sixteen letters can end it.
const LINK = /^(https?:\/\/[^#]+)#pair=([\w-]{42}[AEIMQUYcgkosw048])\.([\w-]{22})$/;

export function parseLink(text: string): PairingLink | undefined {
  // Terminals wrap long lines, and chat apps put links in brackets.
  const [, address, key, token] = LINK.exec(text.replace(/[\s<>"']/g, "")) ?? [];
  if (!address || !key || !token) return undefined;
  try {
    const url = new URL(address);
    if (url.username) return undefined;
    return { relay: url.origin + url.pathname.replace(/\/(index\.html)?$/, ""), key, token };
  } catch {
    return undefined;
  }
}

export const formatLink = ({ relay, key, token }: PairingLink): string => `${relay}/#pair=${key}.${token}`;

export const socketUrl = ({ relay, key }: Address): string => `${relay.replace(/^http/, "ws")}/v1/connect/${key}`;
