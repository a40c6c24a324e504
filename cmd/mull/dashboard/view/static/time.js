// Times are written as the server writes them on the pages, and in the same time zone.
const weekdays = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export const twoDigits = (n) => String(n).padStart(2, "0");

// clockIn returns a function that shifts a time, so that its UTC fields read as a clock in the zone does.
// The offset, in seconds, stands in for a zone whose name this browser does not know.
export function clockIn({ zone, offset }) {
  const fields = ["year", "month", "day", "hour", "minute"];
  const numeric = Object.fromEntries(fields.map((field) => [field, "numeric"]));
  let format;
  try {
    format = new Intl.DateTimeFormat("en-US", { ...numeric, timeZone: zone, hourCycle: "h23" });
  } catch (unknownZone) {
    return (time) => new Date(time.getTime() + offset * 1000);
  }
  return (time) => {
    const parts = Object.fromEntries(format.formatToParts(time).map((part) => [part.type, part.value]));
    return new Date(Date.UTC(parts.year, parts.month - 1, parts.day, parts.hour, parts.minute));
  };
}

const onTheClock = clockIn(document.getElementById("chat").dataset);
const dayNumber = (time) => Math.floor(time / 864e5);

export function when(moment, present = new Date()) {
  const [time, now] = [moment, present].map(onTheClock);
  const clock = `${twoDigits(time.getUTCHours())}:${twoDigits(time.getUTCMinutes())}`;
  const date = `${time.getUTCDate()} ${months[time.getUTCMonth()]}`;
  const daysAgo = dayNumber(now) - dayNumber(time);
  if (daysAgo === 0) {
    return clock;
  }
  if (daysAgo === 1) {
    return `Yesterday ${clock}`;
  }
  if (Math.abs(daysAgo) < 7) {
    return `${weekdays[time.getUTCDay()]} ${clock}`;
  }
  return time.getUTCFullYear() === now.getUTCFullYear() ? `${date} ${clock}` : `${date} ${time.getUTCFullYear()}`;
}

// rewriteTimes keeps a page true that has been open since before midnight.
export function rewriteTimes() {
  for (const node of document.querySelectorAll("time")) {
    const words = when(new Date(node.dateTime));
    if (node.textContent !== words) {
      node.textContent = words;
    }
  }
}
