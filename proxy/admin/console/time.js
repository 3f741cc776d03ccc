// Times and durations, by the server's clock, which this computer's may not match.

import { h } from "./elements.js";

let offsetMs = 0;

export const now = () => Date.now() + offsetMs;

/** @param {?string} serverTime */
export function setClock(serverTime) {
  const measured = Date.parse(serverTime ?? "") - Date.now();
  if (Math.abs(measured - offsetMs) > 2000) offsetMs = measured;
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(whole / unit));
  if (days >= 2) return `${days} days`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  if (minutes >= 10) return `${minutes} min`;
  return minutes ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}

/** @param {string} time */
export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

/**
 * In the reader's time zone, with the date unless that is today.
 * @param {string} time
 */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(now()).toDateString();
  const text = isToday
    ? date.toLocaleTimeString("en-GB")
    : date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: time, title: time }, text.replace(/\s/g, " "));
}

/** @param {string} time */
export const ago = (time) => h("time", { title: time }, `${duration(secondsSince(time))} ago`);

/** @param {string} deadline */
export const timeLeft = (deadline) => `${duration(-secondsSince(deadline))} left`;
