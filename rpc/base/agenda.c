#include "rpc/base/agenda.h"

void mu_agenda_init(mu_agenda *agenda, mu_time now) {
    *agenda = (mu_agenda){.now = now};
    mu_list_init(&agenda->actions);
}

/* Joins two heaps. `before` is a timer's left sibling, or the parent of a first child. */
static mu_timer *meld(mu_timer *a, mu_timer *b) {
    if (!a || !b)
        return a ? a : b;
    mu_timer *parent = b->due < a->due ? b : a;
    mu_timer *child = parent == a ? b : a;
    child->before = parent;
    child->sibling = parent->child;
    if (parent->child)
        parent->child->before = child;
    parent->child = child;
    return parent;
}

/* Makes one heap of a row of siblings: in pairs from the left, then the pairs from the right. */
static mu_timer *meld_siblings(mu_timer *timer) {
    mu_timer *pairs = NULL;
    while (timer) {
        mu_timer *second = timer->sibling;
        mu_timer *rest = second ? second->sibling : NULL;
        mu_timer *pair = meld(timer, second);
        pair->sibling = pairs;
        pairs = pair;
        timer = rest;
    }
    mu_timer *root = NULL;
    while (pairs) {
        mu_timer *rest = pairs->sibling;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void mu_timer_stop(mu_agenda *agenda, mu_timer *timer) {
    if (!timer->armed)
        return;
    timer->armed = false;
    if (timer == agenda->timers) {
        agenda->timers = NULL;
    } else {
        if (timer->before->child == timer)
            timer->before->child = timer->sibling;
        else
            timer->before->sibling = timer->sibling;
        if (timer->sibling)
            timer->sibling->before = timer->before;
    }
    agenda->timers = meld(agenda->timers, meld_siblings(timer->child));
}

void mu_timer_start(mu_agenda *agenda, mu_timer *timer, mu_time delay) {
    mu_timer_stop(agenda, timer);
    /* Always in the future, so that a timer which restarts itself cannot hold a turn for ever. */
    timer->due = mu_time_add(agenda->now, delay > 0 ? delay : 1);
    if (timer->due == MU_NEVER)
        return;
    timer->armed = true;
    timer->child = timer->sibling = timer->before = NULL;
    agenda->timers = meld(agenda->timers, timer);
}

bool mu_agenda_run_timers(mu_agenda *agenda) {
    bool ran = false;
    while (agenda->timers && agenda->timers->due <= agenda->now) {
        mu_timer *timer = agenda->timers;
        mu_timer_stop(agenda, timer);
        timer->fire(timer);
        ran = true;
    }
    return ran;
}

bool mu_agenda_run_actions(mu_agenda *agenda) {
    if (mu_list_empty(&agenda->actions))
        return false;
    mu_list due;
    mu_list_init(&due);
    mu_list_splice(&due, &agenda->actions);
    for (mu_list *node; (node = mu_list_pop(&due));) {
        mu_action *action = mu_container(node, mu_action, node);
        action->run(action);
    }
    return true;
}
