// Keeps a filter's result in view: a map alone, and centred.
#pragma once

#include <QPointer>
#include <QSet>
#include <QTimer>

#include "layers.h"
#include "window.h"

class View {
public:
    View()
    {
        idle.setInterval(100);
        QObject::connect(&idle, &QTimer::timeout, [this] { showWhenIdle(); });
    }

    // Cohort filters work on the visible layers. So those that made way for a map come back before the next
    // filter, unless the user has chosen others since.
    void beforeFilter(MeshDocument& doc)
    {
        idle.stop();
        const QVariantList states = doc.property("shapefilters view").toList();
        if (!states.isEmpty() && states[1] == visibleIn(doc))
            show(doc, states[0].toList());
        doc.setProperty("shapefilters view", QVariant());
    }

    // `alone` are the layers of a map, or empty. A script's later steps run first.
    void afterFilter(MeshDocument& doc, const QVariantList& alone, const Box3m& before)
    {
        const Box3m after = visibleBox(doc);
        const Scalarm growth = after.Diag() / before.Diag();
        centring |= !alone.isEmpty() || !before.IsIn(after.Center()) || growth > 3 || growth < 1 / 3.;
        project = &doc;
        wanted = alone;
        idle.start();
    }

    static Box3m visibleBox(MeshDocument& doc)
    {
        Box3m box;
        for (MeshModel* layer : layers::of(doc))
            if (layer->isVisible() && layer->cm.vn > 0)
                box.Add(layer->cm.Tr, layer->cm.bbox);
        return box;
    }

private:
    static QVariantList visibleIn(MeshDocument& doc)
    {
        QVariantList ids;
        for (MeshModel* layer : layers::of(doc))
            if (layer->isVisible())
                ids.append(int(layer->id()));
        return ids;
    }

    static void show(MeshDocument& doc, const QVariantList& ids)
    {
        for (MeshModel* layer : layers::of(doc))
            if (layer->isVisible() != ids.contains(int(layer->id())))
                doc.setVisible(layer->id(), !layer->isVisible());
    }

    void showWhenIdle()
    {
        if (project && project->isBusy())
            return;
        idle.stop();
        if (!project || !window::main())
            return;
        if (!wanted.isEmpty()) {
            const QVariantList before = visibleIn(*project);
            show(*project, wanted);
            project->setProperty("shapefilters view", QVariantList{before, visibleIn(*project)});
            QMetaObject::invokeMethod(window::main(), "updateLayerDialog");
        }
        if (std::exchange(centring, false))
            centre(*project);
    }

    // MeshLab fits its view to all layers, hidden ones too. For that moment, each gets the visible ones' box.
    static void centre(MeshDocument& doc)
    {
        Box3m box = visibleBox(doc);
        if (box.IsNull())
            return;
        QList<QPair<Box3m, Matrix44m>> kept;
        for (MeshModel* layer : layers::of(doc))
            kept.append({std::exchange(layer->cm.bbox, box), std::exchange(layer->cm.Tr, Matrix44m::Identity())});
        QMetaObject::invokeMethod(window::main(), "resetTrackBall", Qt::DirectConnection);
        for (MeshModel* layer : layers::of(doc)) {
            layer->cm.bbox = kept.first().first;
            layer->cm.Tr = kept.takeFirst().second;
        }
    }

    QTimer idle;
    QPointer<MeshDocument> project;
    QVariantList wanted;
    bool centring = false;
};
