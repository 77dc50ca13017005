/* The task: keep a pole upright on a cart by pushing the cart left or right. And the learning rule,
 * a policy gradient. Nothing here has state, so any thread may use it. */
#ifndef CARTPOLE_H
#define CARTPOLE_H

#include <stddef.h>
#include <stdint.h>

#define FEATURES 4 /* the cart's place and speed, and the pole's angle and spin */
#define BEST_REWARD 500

/* The log odds of pushing right are a weighted sum of the features. */
struct policy {
    double weights[FEATURES];
};

struct episode {
    double reward;             /* how many steps the pole stayed up and the cart on its track */
    double gradient[FEATURES]; /* of the log probability of the pushes that were made */
};

/* The same policy and seed always give the same episode. */
struct episode cartpole_play(const struct policy *policy, uint64_t seed);

/* Makes the pushes of the better episodes more likely, and returns the mean reward. */
double cartpole_learn(struct policy *policy, const struct episode *episodes, size_t count);

#endif
