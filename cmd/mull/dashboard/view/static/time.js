// Times are written as the server writes them on the pages, by this device's clock.
const weekdays = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export const twoDigits = (n) => String(n).padStart(2, "0");

// dayNumber counts in UTC, where every day is equally long.
const dayNumber = (time) => Date.UTC(time.getFullYear(), time.getMonth(), time.getDate()) / 864e5;

export function when(time, now = new Date()) {
  const clock = `${twoDigits(time.getHours())}:${twoDigits(time.getMinutes())}`;
  const date = `${time.getDate()} ${months[time.getMonth()]}`;
  const daysAgo = dayNumber(now) - dayNumber(time);
  if (daysAgo === 0) {
    return clock;
  }
  if (daysAgo === 1) {
    return `Yesterday ${clock}`;
  }
  if (Math.abs(daysAgo) < 7) {
    return `${weekdays[time.getDay()]} ${clock}`;
  }
  return time.getFullYear() === now.getFullYear() ? `${date} ${clock}` : `${date} ${time.getFullYear()}`;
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
