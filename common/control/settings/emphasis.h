// Where the bits go: what moves a macroblock's QP away from its picture's, and what counts as an error.
#pragma once

namespace cudah264 {

struct Emphasis {
  // QPs, in 256ths, for each doubling of a macroblock's energy and of its importance.
  int energy_strength;
  int importance_strength;
  // The same without a lookahead, for the importance that a macroblock would have if it stayed as predictable
  // as it is.
  int persistence_strength;
  int least_log_energy;  // In 256ths. Flatter blocks gain nothing from a finer step.
  int texture_weight;    // In 256ths: how much more an error counts if all of it is lost texture.
  int b_layer_step;      // QPs, in 256ths, from one layer of B pictures to the next.
};

}  // namespace cudah264
