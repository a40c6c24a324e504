// Requests to the server. One that fails throws an error whose message is for a person to read.

export async function call(path, options = {}) {
  let response;
  try {
    response = await fetch(path, { signal: AbortSignal.timeout(20000), ...options });
  } catch (cause) {
    throw new Error("There is no connection. Try again once there is.", { cause });
  }
  if (response.status === 401) {
    location.replace("/pair");
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({})); // a proxy's error is not JSON
    throw new Error(body.error || "The server is not answering. Try again in a moment.");
  }
  return response;
}

export const get = async (path) => (await call(path)).json();
