/** Points and squares in a picture. */

/** @typedef {number[]} Point x, y and perhaps depth */

/** A square in pixels, turned clockwise by `angle` radians. */
export class Region {
  /** @param {Point} centre @param {number} side */
  constructor(centre, side, angle = 0) {
    this.centre = centre;
    this.side = side;
    this.angle = angle;
  }

  /**
   * From shares of its side, counted from its centre, to pixels of the picture.
   * @param {number} right @param {number} down
   */
  place(right, down) {
    const [cos, sin] = [Math.cos(this.angle), Math.sin(this.angle)];
    const [x, y] = this.centre;
    return [x + this.side * (right * cos - down * sin), y + this.side * (right * sin + down * cos)];
  }

  /** @param {number} share */
  raised(share) {
    return new Region(this.place(0, -share), this.side, this.angle);
  }
}

/** Without depth. @param {Point} one @param {Point} other */
export function distance(one, other) {
  return Math.hypot(one[0] - other[0], one[1] - other[1]);
}

/** The angle of a region in which `end` lies straight above `start`. @param {Point} start @param {Point} end */
export function pointing(start, end) {
  return Math.atan2(end[0] - start[0], start[1] - end[1]);
}

/** @param {Point} centre @param {Point} top @param {number} scale */
export function around(centre, top, scale) {
  return new Region(centre, scale * distance(centre, top), pointing(centre, top));
}

/** The least and the greatest x and y. @param {Point[]} points */
export function bounds(points) {
  const axes = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [axes.map((values) => Math.min(...values)), axes.map((values) => Math.max(...values))];
}
