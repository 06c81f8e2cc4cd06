#include "io/meter.h"

bool meter_advance(struct meter *meter, uint64_t bytes, struct error *error)
{
    if (!meter)
        return true;
    if (meter->show && bytes > 0) {
        pthread_mutex_lock(&meter->lock);
        meter->done += bytes;
        meter->show(meter->context, meter->done, meter->total);
        pthread_mutex_unlock(&meter->lock);
    }
    return !(meter->cancelled && *meter->cancelled) || fail(error, "interrupted");
}
