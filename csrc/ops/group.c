#include "ops/group.h"

#include "base/alloc.h"
#include "ops/combinator.h"

#include <wakeful/describe.h>

static void release_group(wk__group *group) {
    if (wk__refs_release(&group->refs)) {
        wk_atomic_waker_clear(&group->waker);
        wk__delete(group);
    }
}

static const wk_waker_vtable member_vtable;

static wk_waker clone_member(void *data) {
    wk__member *member = data;
    wk__refs_retain(&member->refs);
    return (wk_waker){member, &member_vtable};
}

/* True if the member was not ready before. */
static bool mark_ready(wk__member *member) {
    wk__group *group = member->group;
    wk__mutex_lock(&group->lock);
    bool is_news = !member->is_removed && !wk__is_linked(&member->in_ready);
    if (is_news) {
        wk__list_push(&group->ready, &member->in_ready);
    }
    wk__mutex_unlock(&group->lock);
    return is_news;
}

static void wake_member(void *data) {
    wk__member *member = data;
    if (mark_ready(member)) {
        wk_atomic_waker_wake(&member->group->waker);
    }
}

static void release_member(void *data) {
    wk__member *member = data;
    if (wk__refs_release(&member->refs)) {
        release_group(member->group);
        wk__delete(member);
    }
}

static const wk_waker_vtable member_vtable = {sizeof member_vtable, clone_member, wake_member,
                                              release_member};

static wk__member *member_at(wk__link *link) {
    return wk__container_of(link, wk__member, in_members);
}

static void remove_member(wk__group *group, wk__member *member) {
    wk__list_remove(&member->in_members);
    group->length--;
    wk__mutex_lock(&group->lock);
    member->is_removed = true;
    if (wk__is_linked(&member->in_ready)) {
        wk__list_remove(&member->in_ready);
    }
    wk__mutex_unlock(&group->lock);
    wk_future_drop(&member->future);
    release_member(member);
}

wk__group *wk__group_new(void) {
    wk__group *group = wk__new(wk__group);
    if (group) {
        group->refs = 1;
        wk__list_init(&group->members);
        wk__list_init(&group->ready);
    }
    return group;
}

void wk__group_clear(wk__group *group) {
    while (group->length > 0) {
        remove_member(group, member_at(group->members.next));
    }
}

void wk__group_free(wk__group *group) {
    if (group) {
        wk__group_clear(group);
        wk_atomic_waker_clear(&group->waker);
        release_group(group);
    }
}

wk_waker wk__group_add(wk__group *group, wk_future future, uint64_t tag) {
    wk__member *member = wk_alloc(sizeof *member);
    if (!member) {
        return (wk_waker){0};
    }
    *member = (wk__member){.refs = 1, .group = group, .future = future, .tag = tag};
    wk__refs_retain(&group->refs);
    wk__list_push(&group->members, &member->in_members);
    group->length++;
    return (wk_waker){member, &member_vtable};
}

static wk__member *pop_ready(wk__group *group) {
    wk__mutex_lock(&group->lock);
    wk__link *link = wk__list_pop(&group->ready);
    wk__mutex_unlock(&group->lock);
    return link ? wk__container_of(link, wk__member, in_ready) : NULL;
}

static wk_poll poll_member(wk__member *member, wk_context *cx, wk_value *out) {
    wk_waker outer = cx->waker;
    cx->waker = (wk_waker){member, &member_vtable};
    wk_poll outcome = wk_future_poll(member->future, cx, out);
    cx->waker = outer;
    return outcome;
}

wk_poll wk__group_poll(wk__group *group, wk_context *cx, uint64_t *tag, wk_value *out) {
    /* The bound keeps members that wake themselves from holding the thread. */
    for (size_t polls = 0; polls <= group->length && cx->budget > 0; polls++) {
        wk__member *member = pop_ready(group);
        if (!member) {
            wk_atomic_waker_register(&group->waker, cx->waker);
            member = pop_ready(group);
        }
        if (!member) {
            return WK_PENDING;
        }
        wk_poll outcome = poll_member(member, cx, out);
        if (outcome != WK_PENDING) {
            *tag = member->tag;
            remove_member(group, member);
            return outcome;
        }
    }
    return wk_yield(cx);
}

void wk__group_stop(wk__group *group) {
    wk__link *link = group->members.next;
    while (link != &group->members) {
        wk__member *member = member_at(link);
        link = link->next;
        if (wk__stop_child(&member->future)) {
            mark_ready(member);
        } else {
            remove_member(group, member);
        }
    }
}

bool wk__group_drain(wk__group *group, wk_context *cx, wk_value *failure) {
    while (group->length > 0) {
        uint64_t tag;
        wk_value value;
        wk_poll outcome = wk__group_poll(group, cx, &tag, &value);
        if (outcome == WK_PENDING) {
            return false;
        }
        if (outcome == WK_FAILED && failure->kind == WK_NIL &&
            !wk__is_cancellation(outcome, &value)) {
            *failure = value;
        } else {
            wk__discard_outcome(outcome, &value, "stopped with others");
        }
    }
    return true;
}

void wk__group_describe(wk__group *group, wk_description *out) {
    wk__list_each (link, &group->members) {
        wk_describe_future(out, wk__container_of(link, wk__member, in_members)->future);
    }
}
