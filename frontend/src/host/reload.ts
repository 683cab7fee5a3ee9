import { host } from "./page";

/** Calls back on TensorBoard's reload button and on its auto-reload. */
export function onReload(reload: () => void): void {
  if (!host) return;
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = (event: MessageEvent<string>) => {
    const { type, id, isReply } = JSON.parse(event.data);
    if (isReply) return;
    if (type === "experimental.DataReloaded") reload();
    port1.postMessage(JSON.stringify({ type, id, payload: null, error: null, isReply: true }));
  };
  host.postMessage("experimental.bootstrap", location.origin, [port2]);
}
