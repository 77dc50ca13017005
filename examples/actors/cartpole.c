#include "cartpole.h"

#include <math.h>
#include <stdlib.h>

/* Metres, kilograms, seconds and radians. */
#define GRAVITY 9.8
#define TOTAL_MASS 1.1
#define POLE_MASS 0.1
#define HALF_POLE 0.5
#define PUSH 10.0
#define TICK 0.02
#define TRACK_END 2.4
#define FALLEN 0.21

#define STRIDE 0.5 /* how far the weights move in a round */

struct world {
    double place, speed, angle, spin;
};

static void move(struct world *world, double force) {
    double sine = sin(world->angle), cosine = cos(world->angle);
    double drive = (force + POLE_MASS * HALF_POLE * world->spin * world->spin * sine) / TOTAL_MASS;
    double turn = (GRAVITY * sine - cosine * drive) /
                  (HALF_POLE * (4.0 / 3 - POLE_MASS * cosine * cosine / TOTAL_MASS));
    world->place += TICK * world->speed;
    world->speed += TICK * (drive - POLE_MASS * HALF_POLE * turn * cosine / TOTAL_MASS);
    world->angle += TICK * world->spin;
    world->spin += TICK * turn;
}

struct episode cartpole_play(const struct policy *policy, uint64_t seed) {
    seed *= UINT64_C(0x9e3779b97f4a7c15); /* or neighbouring seeds would start alike */
    unsigned short random[3] = {seed >> 16 & 0xffff, seed >> 32 & 0xffff, seed >> 48};
    struct world world = {0};
    world.angle = 0.1 * (erand48(random) - 0.5);
    world.spin = 0.1 * (erand48(random) - 0.5);

    struct episode episode = {0};
    while (episode.reward < BEST_REWARD && fabs(world.place) < TRACK_END &&
           fabs(world.angle) < FALLEN) {
        double features[FEATURES] = {world.place, world.speed, world.angle / FALLEN, world.spin};
        double odds = 0;
        for (size_t i = 0; i < FEATURES; i++)
            odds += policy->weights[i] * features[i];
        double chance = 1 / (1 + exp(-odds));
        int right = erand48(random) < chance;
        for (size_t i = 0; i < FEATURES; i++)
            episode.gradient[i] += (right - chance) * features[i];
        move(&world, right ? PUSH : -PUSH);
        episode.reward++;
    }
    return episode;
}

double cartpole_learn(struct policy *policy, const struct episode *episodes, size_t count) {
    double mean = 0, direction[FEATURES] = {0}, length = 0;
    for (size_t e = 0; e < count; e++)
        mean += episodes[e].reward;
    mean /= (double)count;

    for (size_t i = 0; i < FEATURES; i++) {
        for (size_t e = 0; e < count; e++)
            direction[i] += (episodes[e].reward - mean) * episodes[e].gradient[i];
        length = hypot(length, direction[i]);
    }
    for (size_t i = 0; length > 0 && i < FEATURES; i++)
        policy->weights[i] += STRIDE * direction[i] / length;
    return mean;
}
